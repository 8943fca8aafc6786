import { createWriteStream } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Command } from 'commander';
import { type Config, isBuiltOnFirstUse } from '../core/config/config.js';
import { liveConfig } from '../core/config/live-config.js';
import type { ImageRecipe, OperatorTemplate } from '../core/config/template.js';
import { findLanguage } from '../core/languages/index.js';
import { messageOf, OperatorError } from '../core/system/errors.js';
import { printStep, printTable, printToStderr, printToStdout } from '../core/system/terminal.js';
import type { Settings } from '../server/settings.js';
import { createInstaller, guestImageOf } from '../server/wiring.js';
import type { InstallOptions } from '../worker/images/image-maker.js';
import { GUEST_IMAGE, type Installable, MICROVM_IMAGE } from '../worker/images/installer.js';
import { readLock } from '../worker/images/lock.js';

/** In the place of a file's name, this stands for stdin or stdout. */
const STANDARD_STREAM = '-';

interface Flags {
  all?: boolean;
  languages?: boolean;
  fresh?: boolean;
  quiet?: boolean;
  from?: string;
}

function loadConfig(settings: Settings): Config {
  return liveConfig(settings.FUMEHOOD_CONFIG, printToStderr)();
}

function loadTemplates(settings: Settings): OperatorTemplate[] {
  return [...loadConfig(settings).templates.values()];
}

/** Each name is a template's or a language's, so `cpp` selects the gcc template. */
function selectByName(names: readonly string[], { templates, languages }: Config): OperatorTemplate[] {
  return names.map((name) => {
    const template = templates.get(name) ?? templates.get(findLanguage(name, languages)?.template ?? name);
    if (template) return template;
    throw new OperatorError(`There is no template "${name}". There are: ${[...templates.keys()].join(', ')}.`);
  });
}

/** With no names, this selects the essential templates, those that are installed, and those that the flags add. */
async function selectTemplates(
  settings: Settings,
  names: readonly string[],
  flags: Flags,
): Promise<OperatorTemplate[]> {
  const config = loadConfig(settings);
  if (names.length > 0) return selectByName(names, config);
  const lock = await readLock(settings.FUMEHOOD_DATA_DIR);
  const isAdded = (template: OperatorTemplate): boolean | undefined =>
    (flags.all && !template.isExtra) || (flags.languages && isBuiltOnFirstUse(template, config));
  return [...config.templates.values()].filter(
    (template) => template.essential || Object.hasOwn(lock.templates, template.name) || isAdded(template),
  );
}

function toInstallOptions({ fresh, quiet }: Flags): InstallOptions {
  return {
    fresh: fresh ? new Set<ImageRecipe>() : undefined,
    onStep: printStep,
    onLine: quiet ? (): void => {} : printToStderr,
  };
}

async function installImages(settings: Settings, targets: readonly Installable[], flags: Flags): Promise<void> {
  const installer = createInstaller(settings);
  const options = toInstallOptions(flags);
  for (const target of targets) {
    const digest = await installer.install(target, options);
    printToStdout(`${target.name} ${digest}`);
  }
}

async function buildImages(settings: Settings, names: string[], flags: Flags): Promise<void> {
  const selected = await selectTemplates(settings, names, flags);
  if (names.length === 0) return installImages(settings, [guestImageOf(settings), ...selected], flags);
  // Every template needs the guest, but `--fresh` applies only to the templates that were named.
  await installImages(settings, [guestImageOf(settings)], { ...flags, fresh: false });
  await installImages(settings, selected, flags);
}

async function pullImages(settings: Settings, names: string[], flags: Flags): Promise<void> {
  const templates = loadTemplates(settings);
  const isFromRegistry = ({ recipe }: OperatorTemplate): boolean => recipe.kind === 'registry';
  const selected = names.length > 0 ? selectByName(names, loadConfig(settings)) : templates.filter(isFromRegistry);
  const built = selected.find((template) => !isFromRegistry(template));
  if (built) {
    throw new OperatorError(`"${built.name}" is built here, not pulled. Run: fumehood images build ${built.name}`);
  }
  if (selected.length === 0) {
    printToStderr('No template names a registry image. Give one an `image: name@sha256:…` in the config file.');
  }
  await installImages(settings, selected, flags);
}

async function saveImages(settings: Settings, file: string, names: string[], flags: Flags): Promise<void> {
  if (file === STANDARD_STREAM && process.stdout.isTTY)
    throw new OperatorError('Send the archive to a pipe or a file.');
  const selected = await selectTemplates(settings, names, flags);
  const targets: Installable[] = [guestImageOf(settings), ...selected];
  const archive = await createInstaller(settings).save(targets, toInstallOptions(flags));
  if (file === STANDARD_STREAM) return pipeline(archive, process.stdout);
  // The archive is renamed into place, so that a save that fails halfway does not destroy an earlier one.
  const tempFile = `${file}.${process.pid}.draft`;
  try {
    await pipeline(archive, createWriteStream(tempFile, { flags: 'wx' }));
    await rename(tempFile, file);
  } catch (error) {
    await rm(tempFile, { force: true });
    throw new OperatorError(`${file} could not be written: ${messageOf(error)}`);
  }
  printToStderr(`Saved ${targets.map(({ name }) => name).join(', ')} in ${file}`);
}

async function openArchive(file: string): Promise<Readable> {
  if (file === STANDARD_STREAM) return process.stdin;
  const handle = await open(file).catch((error: unknown) => {
    throw new OperatorError(`${file} cannot be read: ${messageOf(error)}`);
  });
  return handle.createReadStream();
}

async function loadImages(settings: Settings, file: string): Promise<void> {
  const archive = await openArchive(file);
  const targets: Installable[] = [GUEST_IMAGE, MICROVM_IMAGE, ...loadTemplates(settings)];
  const digests = await createInstaller(settings)
    .load(targets, archive, toInstallOptions({}))
    .finally(() => archive.destroy());
  for (const [target, digest] of digests) printToStdout(`${target.name} ${digest}`);
}

async function pushImages(settings: Settings, names: string[], flags: Flags): Promise<void> {
  // The code for trees loads a hash function as it is imported, which no other command here needs.
  const { pushFromArchive, pushFromDocker } = await import('./push-images.js');
  if (!flags.from) {
    const selected = await selectTemplates(settings, names, flags);
    return pushFromDocker(settings, [guestImageOf(settings), ...selected], toInstallOptions(flags));
  }
  if (names.length > 0 || flags.all || flags.languages) {
    throw new OperatorError('With --from, every image of the archive is stored. Choose the templates as you save it.');
  }
  await pushFromArchive(
    settings,
    [GUEST_IMAGE, MICROVM_IMAGE, ...loadTemplates(settings)],
    await openArchive(flags.from),
  );
}

async function listImages(settings: Settings, { json }: { json?: boolean }): Promise<void> {
  const installer = createInstaller(settings);
  const targets: Installable[] = [guestImageOf(settings), ...loadTemplates(settings)];
  const rows = [];
  for (const target of targets) {
    const { state, entry } = await installer.inspect(target);
    rows.push({ name: target.name, state, digest: entry?.digest ?? null, lockedAt: entry?.lockedAt ?? null });
  }
  if (json) printToStdout(JSON.stringify(rows, null, 2));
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
    .option('--all', 'every template but those of the extra languages')
    .option('--languages', "every language's template")
    .option('--fresh', 'build again with no cache, to pick up new packages')
    .option('-q, --quiet', "leave out Docker's output")
    .action((names: string[], flags: Flags) => buildImages(settings(), names, flags));
  command
    .command('pull')
    .description('pull the images that templates name by digest')
    .argument('[templates...]', 'default: all that do')
    .option('-q, --quiet', "leave out Docker's output")
    .action((names: string[], flags: Flags) => pullImages(settings(), names, flags));
  command
    .command('push')
    .description("put the guest and templates into the deployment's storage, as a worker on this host would")
    .argument('[templates...]', 'default: the essential ones, and those that are installed')
    .option('--all', 'every template but those of the extra languages')
    .option('--languages', "every language's template")
    .option('--from <file>', 'take the images of an archive from `images save`, or of stdin for -; needs no Docker')
    .option('-q, --quiet', "leave out Docker's output")
    .action((names: string[], flags: Flags) => pushImages(settings(), names, flags));
  command
    .command('save')
    .description('write the guest and templates to an archive, for a host with no Docker')
    .argument('<file>', 'or - for stdout')
    .argument('[templates...]', 'default: the essential ones, and those that are installed')
    .option('--all', 'every template but those of the extra languages')
    .option('--languages', "every language's template")
    .option('-q, --quiet', "leave out Docker's output")
    .action((file: string, names: string[], flags: Flags) => saveImages(settings(), file, names, flags));
  command
    .command('load')
    .description('install the images in an archive, for the bubblewrap and microvm engines; needs no Docker')
    .argument('<file>', 'from `images save`, plain or compressed with gzip or zstd')
    .action((file: string) => loadImages(settings(), file));
  command
    .command('list')
    .description('show each image, its state and its locked digest')
    .option('--json', 'print JSON')
    .action((flags: { json?: boolean }) => listImages(settings(), flags));
  return command;
}
