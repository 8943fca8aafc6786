import { Command } from 'commander';
import { liveConfig } from '../config/live-config.js';
import type { Settings } from '../config/settings.js';
import type { Recipe, Template } from '../config/template.js';
import { GUEST, type Installable, nameOf } from '../images/installer.js';
import { readLock } from '../images/lock.js';
import { findLanguage } from '../languages/index.js';
import { OperatorError } from '../system/errors.js';
import { print, printTable, step, tell } from './terminal.js';
import { createInstaller } from './wiring.js';

interface Flags {
  all?: boolean;
  fresh?: boolean;
  quiet?: boolean;
}

function templatesOf(settings: Settings): Template[] {
  return [...liveConfig(settings.FUMEHOOD_CONFIG, tell)().templates.values()];
}

function named(names: readonly string[], templates: readonly Template[]): Template[] {
  return names.map((name) => {
    // A language's name will do, such as cpp for the gcc template.
    const wanted = templates.some((template) => template.name === name) ? name : findLanguage(name)?.template;
    const template = templates.find((each) => each.name === wanted);
    if (template) return template;
    throw new OperatorError(`There is no template "${name}". There are: ${templates.map(nameOf).join(', ')}.`);
  });
}

async function install(settings: Settings, targets: readonly Installable[], { fresh, quiet }: Flags): Promise<void> {
  const installer = createInstaller(settings);
  const how = { fresh: fresh ? new Set<Recipe>() : undefined, onStep: step, onLine: quiet ? (): void => {} : tell };
  for (const target of targets) print(`${nameOf(target)} ${await installer.install(target, how)}`);
}

async function build(settings: Settings, names: string[], flags: Flags): Promise<void> {
  const templates = templatesOf(settings);
  const lock = await readLock(settings.FUMEHOOD_DATA_DIR);
  const usual = templates.filter(({ name, essential }) => flags.all || essential || name in lock.templates);
  if (names.length > 0) await install(settings, [GUEST], { ...flags, fresh: false });
  await install(settings, names.length > 0 ? named(names, templates) : [GUEST, ...usual], flags);
}

async function pull(settings: Settings, names: string[], flags: Flags): Promise<void> {
  const templates = templatesOf(settings);
  const isPulled = ({ recipe }: Template): boolean => recipe.kind === 'registry';
  const chosen = names.length > 0 ? named(names, templates) : templates.filter(isPulled);
  const built = chosen.find((template) => !isPulled(template));
  if (built)
    throw new OperatorError(`"${built.name}" is built here, not pulled. Run: fumehood images build ${built.name}`);
  if (chosen.length === 0)
    tell('No template names a registry image. Give one an `image: name@sha256:…` in the config file.');
  await install(settings, chosen, flags);
}

async function list(settings: Settings, { json }: { json?: boolean }): Promise<void> {
  const installer = createInstaller(settings);
  const targets: Installable[] = [GUEST, ...templatesOf(settings)];
  const rows = [];
  for (const target of targets) {
    const { state, entry } = await installer.inspect(target);
    rows.push({ name: nameOf(target), state, digest: entry?.digest ?? null, lockedAt: entry?.lockedAt ?? null });
  }
  if (json) print(JSON.stringify(rows, null, 2));
  else printTable([['NAME', 'STATE', 'DIGEST'], ...rows.map(({ name, state, digest }) => [name, state, digest ?? ''])]);
}

export function imagesCommand(settings: () => Settings): Command {
  const command = new Command('images').description(
    "install templates' images and lock their digests; running workers pick them up in a few seconds",
  );
  command
    .command('build')
    .description('build what is missing or out of date')
    .argument('[templates...]', 'default: the essential ones, and those that are installed')
    .option('--all', 'every template')
    .option('--fresh', 'build again with no cache, to pick up new packages')
    .option('-q, --quiet', "leave out Docker's output")
    .action((names: string[], flags: Flags) => build(settings(), names, flags));
  command
    .command('pull')
    .description('pull the images that templates name by digest')
    .argument('[templates...]', 'default: all that do')
    .option('-q, --quiet', "leave out Docker's output")
    .action((names: string[], flags: Flags) => pull(settings(), names, flags));
  command
    .command('list')
    .description('show each image, its state and its locked digest')
    .option('--json', 'print JSON')
    .action((flags: { json?: boolean }) => list(settings(), flags));
  return command;
}
