// The API key that a new deployment starts with: FUMEHOOD_API_KEY, or else one that is kept in the data folder.
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import { KeyChanges } from '../core/store/key-changes.js';
import { generateKey } from '../core/store/key-records.js';
import { type RepeatingTask, repeat } from '../core/system/repeat.js';
import { readOrCreate } from '../core/system/shared-files.js';
import { printToStderr, stderrIsTerminal } from '../core/system/terminal.js';
import type { Log } from '../core/telemetry/log.js';
import type { Settings } from './settings.js';

const MIN_SAFE_KEY_LENGTH = 20;
const STORE_RETRY_INTERVAL_MS = 1000;

export interface DefaultKey {
  value: string;
  /**
   * A shell expands this to the key between double quotes, so it can be printed in a sample command. It is the key
   * itself only if this process has just made the key and shown it on a terminal.
   */
  shellExpression: string;
}

export async function loadDefaultKey(settings: Settings, log: Log): Promise<DefaultKey> {
  const configuredKey = settings.FUMEHOOD_API_KEY;
  if (configuredKey) {
    if (configuredKey.length < MIN_SAFE_KEY_LENGTH) log.warn('FUMEHOOD_API_KEY is short enough to guess');
    return { value: configuredKey, shellExpression: '$FUMEHOOD_API_KEY' };
  }

  const path = join(settings.FUMEHOOD_DATA_DIR, 'api-key');
  const { value, created } = await readOrCreate(path, generateKey);
  // Show the key only on a terminal: any other stderr may be a log, which is kept for long and read by many.
  if (created && stderrIsTerminal()) {
    printToStderr(`Made the default API key. It is shown this once, and kept in ${path}\n\n  ${value}\n`);
    return { value, shellExpression: value };
  }
  const command = `cat '${path.replaceAll("'", "'\\''")}'`;
  if (created) printToStderr(`Made the default API key. To print it, run this where the api runs:\n\n  ${command}\n`);
  return { value, shellExpression: `$(${command})` };
}

/** Stores the key now and after every reconnection, because Redis may have come back empty. */
export function keepDefaultKeyStored(redis: Redis, { value }: DefaultKey, log: Log): RepeatingTask {
  const keys = new KeyChanges(redis);
  let isStored = false;
  const store = async (): Promise<void> => {
    if (isStored) return;
    const outcome = await keys.setDefault(value);
    isStored = true;
    if (outcome === 'revoked') {
      log.warn('the default key is revoked: set FUMEHOOD_API_KEY to a new one, or delete api-key in the data folder');
    }
    if (outcome === 'taken') log.warn('FUMEHOOD_API_KEY is already a key of another name, and stays that key');
  };
  const task = repeat(STORE_RETRY_INTERVAL_MS, store, () => {});
  redis.on('ready', () => {
    isStored = false;
    task.runNow();
  });
  return task;
}
