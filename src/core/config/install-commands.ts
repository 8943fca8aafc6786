// The commands that install a template's packages, as root. The names of packages are arguments, and never shell text.
import { CONDA_DIR } from '../languages/definition.js';
import type { Packages } from './template.js';

const APT_SCRIPT =
  'apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@" && rm -rf /var/lib/apt/lists/*';
/** Both require and import look in /node_modules, from any folder. npm itself can't install at the root. */
const NPM_SCRIPT =
  'mkdir -p /opt/npm && cd /opt/npm && { test -e package.json || echo {} >package.json; } && ' +
  'npm install --no-audit --no-fund --cache=/tmp/npm "$@" && rm -rf /tmp/npm && ln -sfT /opt/npm/node_modules /node_modules';

const MICROMAMBA = {
  archive: 'micromamba-2.9.0-0.tar.bz2',
  amd64Sha256: '8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd',
  arm64Sha256: 'e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f',
};
/**
 * Debian has no installer for conda-forge, so this downloads a pinned one, and removes it afterwards. A base image that
 * gives pip the CA of a package mirror needs no second setting, because the same CA is used here.
 */
const CONDA_SCRIPT = `case "$(uname -m)" in
  x86_64) platform=linux-64 sum=${MICROMAMBA.amd64Sha256} ;;
  aarch64) platform=linux-aarch64 sum=${MICROMAMBA.arm64Sha256} ;;
  *) echo "Packages from conda-forge need an x86-64 or arm64 host." >&2; exit 1 ;;
esac
ca="$(sed -n 's/^cert *= *//p' /etc/pip.conf 2>/dev/null || true)"
ca="\${ca:-/etc/ssl/certs/ca-certificates.crt}"
mkdir /tmp/conda && cd /tmp/conda
curl -fsSL --retry 3 --max-time 600 --cacert "$ca" -o installer "https://conda.anaconda.org/conda-forge/$platform/${MICROMAMBA.archive}"
echo "$sum  installer" | sha256sum --check --quiet
tar -xjf installer bin/micromamba
HOME=/tmp/conda bin/micromamba create --yes --quiet --ssl-verify "$ca" --root-prefix /tmp/conda/root \\
  --prefix ${CONDA_DIR} --override-channels --channel conda-forge "$@"
cd / && rm -rf /tmp/conda`;

export const PATH_WITH_NPM_PROGRAMS = '$PATH:/node_modules/.bin';
export const PATH_WITH_CONDA_PROGRAMS = `$PATH:${CONDA_DIR}/bin`;

/** The image must have curl and bzip2, as that of the `bash` template does. */
export function condaInstallCommand(packages: readonly string[]): string[] {
  return ['sh', '-ec', CONDA_SCRIPT, 'sh', ...packages];
}

export function installCommands({ apt, pip, npm }: Packages): string[][] {
  const commandFor = (names: readonly string[], ...command: string[]): string[][] =>
    names.length > 0 ? [[...command, ...names]] : [];
  return [
    ...commandFor(apt, 'sh', '-c', APT_SCRIPT, 'sh'),
    ...commandFor(pip, 'python3', '-m', 'pip', 'install', '--no-cache-dir', '--root-user-action=ignore'),
    ...commandFor(npm, 'sh', '-c', NPM_SCRIPT, 'sh'),
  ];
}
