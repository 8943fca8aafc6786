// The commands that install a template's packages, as root. The names of packages are arguments, and never shell text.
import type { Packages } from './template.js';

const APT_SCRIPT =
  'apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@" && rm -rf /var/lib/apt/lists/*';
/** Both require and import look in /node_modules, from any folder. npm itself can't install at the root. */
const NPM_SCRIPT =
  'mkdir -p /opt/npm && cd /opt/npm && { test -e package.json || echo {} >package.json; } && ' +
  'npm install --no-audit --no-fund --cache=/tmp/npm "$@" && rm -rf /tmp/npm && ln -sfT /opt/npm/node_modules /node_modules';

export const PATH_WITH_NPM_PROGRAMS = '$PATH:/node_modules/.bin';

export function installCommands({ apt, pip, npm }: Packages): string[][] {
  const commandFor = (names: readonly string[], ...command: string[]): string[][] =>
    names.length > 0 ? [[...command, ...names]] : [];
  return [
    ...commandFor(apt, 'sh', '-c', APT_SCRIPT, 'sh'),
    ...commandFor(pip, 'python3', '-m', 'pip', 'install', '--no-cache-dir', '--root-user-action=ignore'),
    ...commandFor(npm, 'sh', '-c', NPM_SCRIPT, 'sh'),
  ];
}
