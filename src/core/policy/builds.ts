// Applies a key's policy to a build. The api does so to refuse early, and the worker again, by its own config file.
import type { Config } from '../config/config.js';
import type { Policy } from '../config/policy.js';
import type { OperatorTemplate } from '../config/template.js';
import type { BuildSpec } from '../contract/builds.js';
import { type ImageReference, parseImageReference, type Registry } from '../contract/image-reference.js';
import { quoteForMessage } from '../contract/problems.js';
import { SandboxError } from '../contract/sandbox.js';
import { describeAskRules } from './ask.js';
import { findAskRules, whyCommandDenied } from './commands.js';
import { whyTemplateDenied } from './templates.js';

function describeGrant({ keyName }: Policy, name: string, value: string): string {
  return (
    `The operator can set keys.${keyName}.${name} in the config file, as in: ` +
    `keys: { ${JSON.stringify(keyName)}: { ${name}: ${value} } }`
  );
}

export function checkMayBuild(policy: Policy): void {
  if (policy.builds) return;
  throw new SandboxError('denied', `This key may not build templates. ${describeGrant(policy, 'builds', 'true')}`);
}

export function requireAllowedImage(name: string, policy: Policy): { image: ImageReference; registry: Registry } {
  const image = parseImageReference(name);
  if (!image) {
    // A name that is not valid may be a URL with a password in it, so it is not repeated.
    throw new SandboxError('invalid', 'fromImage: it must name an image, as in python:3.13 or ghcr.io/owner/name:tag.');
  }
  const registry = policy.registries.find((allowed) => allowed.name === image.registry);
  if (registry) return { image, registry };
  throw new SandboxError(
    'denied',
    `fromImage: this key may not take images from ${image.registry}. Build on a template instead. ` +
      describeGrant(policy, 'registries', JSON.stringify([image.registry])),
  );
}

export function requireAllowedBase(name: string, config: Config, policy: Policy): OperatorTemplate {
  const template = config.templates.get(name);
  if (!template) throw new SandboxError('not_found', `fromTemplate: there is no template ${quoteForMessage(name)}.`);
  const reason = whyTemplateDenied(template, policy);
  if (reason) throw new SandboxError('denied', `fromTemplate: ${reason}`);
  if (!template.runtime) return template;
  throw new SandboxError(
    'denied',
    `fromTemplate: the template "${name}" must run on ${template.runtime}, and what is built on it would not.`,
  );
}

export function checkBuildAllowed(spec: BuildSpec, config: Config, policy: Policy): void {
  const { base, steps, startCommand, readyCommand } = spec;
  checkMayBuild(policy);
  if (base.kind === 'registry') requireAllowedImage(base.name, policy);
  if (base.kind === 'template') requireAllowedBase(base.name, config, policy);
  const checkCommand = (field: string, command: string | undefined): void => {
    if (!command) return;
    const commands = [['bash', '-c', command]];
    const reason = whyCommandDenied(commands, policy.commands);
    if (reason) throw new SandboxError('denied', `${field}: ${reason}`);
    const askRules = findAskRules(commands, policy.commands);
    if (askRules.length === 0) return;
    throw new SandboxError('denied', `${field}: it ${describeAskRules(askRules)}, and a build can't wait for that.`);
  };
  for (const [index, { type, args }] of steps.entries()) {
    if (type === 'RUN') checkCommand(`Step ${index + 1}`, args[0]);
  }
  checkCommand('startCmd', startCommand);
  checkCommand('readyCmd', readyCommand);
}
