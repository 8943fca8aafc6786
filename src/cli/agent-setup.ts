// `fumehood agent setup`, with which the operator adds a ready agent to the config file.
import { existsSync } from 'node:fs';
import { chmod, chown, mkdir, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type AgentGrant, configWithAgent } from '../core/config/add-agent.js';
import { type Config, parseConfig } from '../core/config/config.js';
import { readConfigText } from '../core/config/live-config.js';
import {
  findReadyAgent,
  MODEL_PROVIDERS,
  PACKAGE_HOSTS,
  type ProviderName,
  READY_AGENTS,
} from '../core/config/ready-agents.js';
import { messageOf, OperatorError } from '../core/system/errors.js';
import { printToStderr, printToStdout } from '../core/system/terminal.js';
import type { Settings } from '../server/settings.js';
import { SecretReader } from '../worker/egress/secret-reader.js';

export interface SetupFlags {
  provider?: ProviderName;
  key: string;
  packages?: boolean;
  secretFromEnv?: boolean;
  dryRun?: boolean;
}

function toGrant(name: string, flags: SetupFlags, dataDir: string): AgentGrant {
  const agent = findReadyAgent(name.toLowerCase());
  if (!agent) {
    const names = READY_AGENTS.map((each) => each.name).join(', ');
    throw new OperatorError(
      `There is no ready agent "${name}". There are: ${names}. Any other needs a template of its own: see docs/templates.md.`,
    );
  }
  const { provider: providerName = agent.providers[0] } = flags;
  if (!agent.providers.includes(providerName)) {
    throw new OperatorError(`--provider: ${agent.title} works with ${agent.providers.join(', ')}.`);
  }
  if (flags.key === '*') throw new OperatorError('--key: name one key. "*" would give the secret to every key.');
  const provider = MODEL_PROVIDERS[providerName];
  return {
    agent,
    provider,
    hosts: [provider.host, ...(flags.packages ? PACKAGE_HOSTS : [])],
    keyName: flags.key,
    secretSource: flags.secretFromEnv ? { env: provider.secret } : { file: join(dataDir, 'secrets', provider.secret) },
  };
}

/** The value is checked as a worker would check it, because a worker that can't use a secret does not start. */
function readModelKey({ provider: { secret } }: AgentGrant, config: Config, settings: Settings): string {
  const value = settings.readVariable(secret);
  const entry = config.secrets.get(secret);
  if (!value || !entry) {
    throw new OperatorError(
      `Set ${secret} to the model's key for this command, which stores it. If the workers run elsewhere, as under ` +
        'compose, give them that variable and pass --secret-from-env.',
    );
  }
  new SecretReader(settings.readVariable).headerFor({ ...entry, source: { env: secret } });
  return value;
}

/** A running server never reads half of the file. One that exists keeps its owner and mode. */
async function replaceFile(path: string, text: string, mode: number): Promise<void> {
  const target = existsSync(path) ? await realpath(path) : path;
  const draft = `${target}.${process.pid}.new`;
  try {
    const old = existsSync(target) ? await stat(target) : undefined;
    await mkdir(dirname(target), { recursive: true, mode: 0o700 });
    await writeFile(draft, text, { mode: 0o600 });
    await chmod(draft, old?.mode ?? mode);
    if (old) await chown(draft, old.uid, old.gid);
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw new OperatorError(
      `${path} cannot be written (${messageOf(error)}). --dry-run prints the new config instead.`,
    );
  }
}

function describeGrant({ agent, provider, keyName }: AgentGrant, config: Config): string[] {
  const template = config.templates.get(agent.name);
  const source = config.secrets.get(provider.secret)?.source ?? { env: provider.secret };
  const packages = [...(template?.packages.npm ?? []), ...(template?.packages.pip ?? [])];
  return [
    `  template  ${agent.name}, with ${packages.join(', ') || 'no packages of its own'}`,
    `  hosts     ${template?.network.allow.join(', ')}`,
    `  secret    ${provider.secret}, which workers read from ${'file' in source ? source.file : `their variable ${source.env}`}`,
    `Any program of the key "${keyName}" can now ask for those hosts, and spend with that secret, though none can read it.`,
    'An agent can send the checkout to any host that it reaches.',
  ];
}

export async function setUpAgent(name: string, flags: SetupFlags, settings: Settings): Promise<number> {
  const { FUMEHOOD_CONFIG, FUMEHOOD_DATA_DIR } = settings;
  const grant = toGrant(name, flags, FUMEHOOD_DATA_DIR);
  const file = FUMEHOOD_CONFIG ?? join(FUMEHOOD_DATA_DIR, 'fumehood.yaml');
  const oldYaml = existsSync(file) ? readConfigText(file) : '';
  const newYaml = configWithAgent(oldYaml, file, grant);
  const config = parseConfig(newYaml, file);
  const { agent, provider, keyName, secretSource } = grant;
  if (flags.dryRun) {
    printToStdout(newYaml.trimEnd());
    printToStderr(
      [`This would set ${agent.title} up for the key "${keyName}":`, ...describeGrant(grant, config)].join('\n'),
    );
    return 0;
  }

  // A secret that the file has already is left as it is, so another key in this shell can't replace it unnoticed.
  const isNewSecret = !parseConfig(oldYaml, file).secrets.has(provider.secret);
  if (isNewSecret && 'file' in secretSource) {
    await replaceFile(secretSource.file, `${readModelKey(grant, config, settings)}\n`, 0o600);
  }
  await replaceFile(file, newYaml, 0o644);
  const steps = [
    FUMEHOOD_CONFIG ? [] : `Start the server with FUMEHOOD_CONFIG=${file}`,
    isNewSecret && 'env' in secretSource
      ? `Restart the workers with ${provider.secret} set. They don't start without it.`
      : [],
    `In a git checkout, run: fumehood agent -- ${agent.name}`,
  ];
  const heading = `${agent.title} is set up in ${file}, for the key "${keyName}":`;
  printToStderr([heading, ...describeGrant(grant, config), '', ...steps.flat()].join('\n'));
  return 0;
}
