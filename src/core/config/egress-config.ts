// Resolves the `egress` and `secrets` sections: how workers reach the network, and which credentials they add to
// requests. The config holds only where a secret's value is kept, and never the value.
import { resolve } from 'node:path';
import { anyRulesOverlap, type HostRule, parseHostRules } from '../contract/host-rules.js';
import { parseHost } from '../contract/hosts.js';
import type { ConfigIssues, ConfigPath } from './config-issues.js';
import {
  DEFAULT_EGRESS_LIMITS,
  type EgressLimits,
  type EgressSection,
  type ProxyEntry,
  type SecretEntry,
} from './egress-schema.js';

export type SecretSource = { env: string } | { file: string };

export interface Secret {
  name: string;
  source: SecretSource;
  hosts: readonly HostRule[];
  /** The name of the header that carries the secret, in lower case. */
  header: string;
  /** The header's value, in which {value} stands for the secret. */
  format: string;
  /** If this is set, {value} stands for the encoded username and secret of Basic authentication. */
  username: string | undefined;
}

export interface UpstreamProxy {
  url: URL;
  login: { username: string; password: SecretSource } | undefined;
  /** If true, the proxy is sent host names and not addresses, so it alone decides which addresses they may have. */
  resolvesNames: boolean;
  except: readonly HostRule[];
}

export interface EgressConfig extends EgressLimits {
  proxy: UpstreamProxy | undefined;
  /** A file of root certificates to trust in addition to the public ones. */
  caFile: string | undefined;
  /** No caller may reach these addresses, whatever its policy says. */
  deniedRanges: readonly HostRule[];
  /** Fixed addresses for host names, which are used instead of DNS. */
  addresses: ReadonlyMap<string, readonly string[]>;
}

function resolveSecretSource(
  { env, file }: Pick<SecretEntry, 'env' | 'file'>,
  path: ConfigPath,
  configDir: string,
  issues: ConfigIssues,
): SecretSource {
  if (env && !file) return { env };
  if (file && !env) return { file: resolve(configDir, file) };
  issues.add(path, 'needs one of env and file, to say where the value is.');
  return { env: '' };
}

/** Whether the rule covers every host or a whole top-level domain, where anyone could set up a host. */
function isOpenToAnyone({ hosts }: HostRule): boolean {
  return hosts.kind === 'any' || (hosts.kind === 'below' && !hosts.name.includes('.'));
}

function defaultFormat(header: string, username: string | undefined): string {
  if (username !== undefined) return 'Basic {value}';
  return header === 'authorization' ? 'Bearer {value}' : '{value}';
}

export function resolveSecret(name: string, entry: SecretEntry, configDir: string, issues: ConfigIssues): Secret {
  const path = ['secrets', name];
  const hosts = parseHostRules(entry.hosts);
  if (hosts.length === 0) issues.add([...path, 'hosts'], 'must name the hosts that may have it.');
  if (hosts.some(isOpenToAnyone)) {
    issues.add([...path, 'hosts'], 'would hand it to hosts that anyone can set up. Name them more closely.');
  }
  const header = entry.header?.toLowerCase() ?? 'authorization';
  const username = entry.username ?? undefined;
  const format = entry.format ?? defaultFormat(header, username);
  return { name, source: resolveSecretSource(entry, path, configDir, issues), hosts, header, format, username };
}

/**
 * Whether `allowed` covers none of the secret's hosts. This is false for a secret that is undefined or has no hosts,
 * because those mistakes are reported separately.
 */
export function isSecretUnreachable(secret: Secret | undefined, allowed: readonly HostRule[]): boolean {
  return secret !== undefined && secret.hosts.length > 0 && !anyRulesOverlap(secret.hosts, allowed);
}

function resolveProxy(entry: ProxyEntry, configDir: string, issues: ConfigIssues): UpstreamProxy {
  const path = ['egress', 'proxy'];
  if ((entry.username == null) !== (entry.password == null)) {
    issues.add(path, 'needs both username and password, or neither.');
  }
  let login: UpstreamProxy['login'];
  if (entry.password) {
    const password = resolveSecretSource(entry.password, [...path, 'password'], configDir, issues);
    login = { username: entry.username ?? '', password };
  }
  return {
    url: new URL(entry.url),
    login,
    resolvesNames: entry.resolvesNames ?? false,
    except: parseHostRules(entry.except),
  };
}

export function resolveEgress(section: EgressSection, configDir: string, issues: ConfigIssues): EgressConfig {
  const { proxy, caFile, addresses, deniedRanges: deniedTexts, ...limits } = section;
  const deniedRanges = parseHostRules(deniedTexts);
  for (const [index, { hosts, port }] of deniedRanges.entries()) {
    if (hosts.kind === 'range' && !port) continue;
    issues.add(['egress', 'deniedRanges', index], 'must be a range of addresses with no port, such as 203.0.113.0/24.');
  }
  if (deniedRanges.length > 0 && proxy?.resolvesNames) {
    issues.add(['egress', 'deniedRanges'], "can't be enforced with proxy.resolvesNames. Have your proxy refuse them.");
  }
  return {
    ...DEFAULT_EGRESS_LIMITS,
    ...limits,
    deniedRanges,
    caFile: caFile ? resolve(configDir, caFile) : undefined,
    addresses: new Map(Object.entries(addresses ?? {}).map(([name, list]) => [parseHost(name)?.text ?? name, list])),
    proxy: proxy ? resolveProxy(proxy, configDir, issues) : undefined,
  };
}
