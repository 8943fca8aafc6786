// Carries out one step of a build, in the build's container.
import { SandboxError } from '../../core/contract/sandbox.js';
import { type BuildAction, homeOf } from '../../core/planning/build-plan.js';
import { uploadCacheHash } from '../../core/store/build-leases.js';
import { type ProcessReport, supervise } from '../executions/supervise.js';
import { withStandIns } from '../images/built/built-images.js';
import { toPathError } from '../sandboxes/errors.js';
import { toTreeError } from '../trees/errors.js';
import { OWN_AREA } from '../trees/restore.js';
import { importTree } from '../trees/transfer.js';
import { addAccount } from './accounts.js';
import { toPlainLines } from './build-log.js';
import { type BuildContainer, findShell, isAt } from './container.js';
import { type Build, findCached } from './context.js';

const OUTPUT_BYTES_PER_STEP = 128 * 1024;
const LAST_LINES = 20;
const MAX_LAST_OUTPUT_CHARACTERS = 2000;
const UPLOAD_FOLDER = '/tmp/.fumehood-upload';
/** An upload's content is in other packs than the build's own, so the guest must not take it for stored already. */
const UPLOAD_AREA = { area: OWN_AREA.area + 1, base: UPLOAD_FOLDER };

/** Installers' caches would stay in the image, and those in a home folder would be copied into every sandbox. */
const NO_CACHE_VARIABLES = { PIP_NO_CACHE_DIR: '1', UV_NO_CACHE: '1', NPM_CONFIG_CACHE: '/tmp/.npm' };

/**
 * The arguments are the source, the target and the mode. A folder's entries are copied, and not the folder itself. `cp`
 * alone would refuse to put a folder where a link to one is, as /bin often is, and would write a file through a link.
 */
const COPY_SCRIPT = `
copy() {
  target=$2
  if [ -d "$2" ]; then target=$2/\${1##*/}; fi
  if [ -L "$target" ] && [ ! -d "$target" ]; then rm "$target"; fi
  cp -af "$1" "$2"
}
merge() {
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -d "$entry" ] && [ ! -L "$entry" ] && [ -d "$2/\${entry##*/}" ]; then merge "$entry" "$2/\${entry##*/}"
    elif [ -e "$entry" ] || [ -L "$entry" ]; then copy "$entry" "$2/"
    fi
  done
}
[ -e "$1" ] || [ -L "$1" ] || { echo "The upload does not have the source."; exit 1; }
[ -z "$3" ] || [ -L "$1" ] || chmod -R "$3" "$1"
if [ -d "$1" ] && [ ! -L "$1" ]; then
  mkdir -p "$2"
  merge "$1" "$2"
else
  mkdir -p "\${2%/*}/"
  copy "$1" "$2"
fi`;

type Variables = Readonly<Record<string, string>>;

export async function applyAction(
  build: Build,
  container: BuildContainer,
  action: BuildAction,
  env: Variables,
): Promise<void> {
  switch (action.kind) {
    case 'run': {
      const { command, user, cwd } = action;
      await ensureFolder(container, cwd);
      const own = {
        HOME: homeOf(user),
        USER: user,
        LOGNAME: user,
        ...NO_CACHE_VARIABLES,
        ...withStandIns(env),
        PWD: cwd,
      };
      return run(build, container, { argv: [await findShell(container), '-l', '-c', command], cwd, env: own });
    }
    case 'copy':
      return copy(build, container, action);
    case 'makeFolder':
      return ensureFolder(container, action.path);
    case 'addAccount':
      return addAccount(container.guest, action.name).catch(toPathError('/etc/passwd'));
  }
}

async function ensureFolder(container: BuildContainer, path: string): Promise<void> {
  if (!(await isAt(container, path, 'folder'))) await container.guest.makeFolder(path).catch(toPathError(path));
}

/** The upload goes into /tmp first, so that the container's own `cp` follows any link that leads to the target. */
async function copy(build: Build, container: BuildContainer, action: BuildAction & { kind: 'copy' }): Promise<void> {
  const { guest } = container;
  const { reader } = build.trees;
  const upload = await findCached(build, uploadCacheHash(action.filesHash));
  if (!upload) throw new SandboxError('invalid', 'Its files were not uploaded.');
  await guest.remove(UPLOAD_FOLDER);
  await importTree(guest, reader, UPLOAD_AREA, reader.index(upload)).catch(
    toTreeError(`Its files could not be put in /tmp, which has ${container.size.diskMb} MiB (builds.diskMb).`),
  );
  const argv = ['/bin/sh', '-ec', COPY_SCRIPT, 'sh', UPLOAD_FOLDER + action.source, action.target, action.mode];
  await run(build, container, { argv, cwd: '/', env: {} });
  await guest.remove(UPLOAD_FOLDER);
}

/** Whatever the command leaves running is killed when it ends. */
async function run(
  { log, settings, signal }: Build,
  container: BuildContainer,
  { argv, cwd, env }: { argv: string[]; cwd: string; env: Variables },
): Promise<void> {
  container.gateway.connections.denials.length = 0;
  const report = await supervise(
    container,
    {
      argv,
      cwd,
      env: container.environmentWith(env),
      stdin: Buffer.alloc(0),
      timeoutMs: settings.timeoutMs,
      outputBytes: OUTPUT_BYTES_PER_STEP,
      mergeOutput: true,
      live: { encoding: 'utf8', emit: ({ data }) => log.addOutput('text' in data ? data.text : '\n…\n') },
    },
    signal,
  );
  log.addOutput('\n');
  signal.throwIfAborted();
  if (report.exitCode !== 0) throw new SandboxError('invalid', describeFailure(report, container, argv));
}

function describeFailure(report: ProcessReport, { size, gateway }: BuildContainer, argv: readonly string[]): string {
  const { startError, exitCode, signal, oomKills, forksRefused, stdout } = report;
  if (startError) return `${argv[0]} could not be started (${startError}).`;
  const lastOutput = toPlainLines(stdout.bytes.toString())
    .slice(-LAST_LINES)
    .join('\n')
    .slice(-MAX_LAST_OUTPUT_CHARACTERS);
  const sentences = [exitCode === null ? `It was killed by ${signal}.` : `It ended with exit code ${exitCode}.`];
  if (oomKills)
    sentences.push(
      `It ran out of memory: it has ${size.memoryMb} MiB, which its files count against (builds.memoryMb).`,
    );
  if (forksRefused) sentences.push(`It reached its limit of ${size.pids} processes (builds.pids).`);
  if (/No space left|ENOSPC/.test(lastOutput)) {
    sentences.push(
      `All steps may change ${size.homeMb} MiB (builds.systemMb), and /tmp has ${size.diskMb} (builds.diskMb).`,
    );
  }
  for (const { destinationLabel, message } of gateway.connections.denials) {
    sentences.push(`It was denied ${destinationLabel}: ${message}.`);
  }
  return `${sentences.join(' ')}${lastOutput ? ` Its last output:\n${lastOutput}` : ''}`;
}
