# Defines what the other set-up steps share: messages, the cache folder and the installation of system packages. Set-up
# also runs on macOS, so all of it keeps to Bash 3.2 and portable tools.

CACHE_DIR="${XDG_CACHE_HOME:-$HOME/.cache}/fumehood"

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$1" >&2
  shift
  [ $# -eq 0 ] || printf '%s\n' "$@" >&2
  exit 1
}

has_command() { command -v "$1" >/dev/null 2>&1; }

can_install_packages() { [ "$(id -u)" -eq 0 ] && has_command apt-get; }

install_packages() {
  can_install_packages || die "this step needs $*. Install with:" "  sudo apt-get install $*"
  say "Installing with apt-get: $*"
  # A failed update is ignored. It fails if any one source is unreachable, though the others may have all that is
  # needed.
  apt-get -qq update >&2 || true
  # SYSTEMD_OFFLINE keeps a package from starting its service, because a system dockerd would rewrite the firewall.
  SYSTEMD_OFFLINE=1 DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@" </dev/null >/dev/null
}

# Usage: fetch_from_conda WHAT PREFIX PACKAGE...
# WHAT names the packages in a message. Options for micromamba may stand among them.
fetch_from_conda() {
  say "Fetching $1 from conda-forge"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "${@:2}" </dev/null >/dev/null
}

# Prints a short checksum of stdin, for use as the cache key of whatever is built from those bytes.
fingerprint() { cksum | cut -d ' ' -f 1; }

# Usage: wait_until SECONDS COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@"; do
    [ "$SECONDS" -lt "$deadline" ] || return 1
    sleep 0.2
  done
}
