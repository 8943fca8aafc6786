import type { Config } from './config.js';

/** A key's quota of stored bytes, in MiB. */
export function storedMbOf(config: Config, _keyName: string): number {
  return config.quotas.eachKey.storedMb;
}
