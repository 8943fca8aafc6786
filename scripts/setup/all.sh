# Every entry script sources this file. It changes to the root of the checkout, and defines the set-up steps.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# dockerd lives in these folders, which root's PATH lacks after a plain `su`.
PATH="$PATH:/usr/sbin:/sbin"

. scripts/setup/host.sh
. scripts/setup/project.sh
. scripts/setup/engine.sh
. scripts/setup/bases.sh

# Sets up everything that `fumehood serve` needs before it can build its own images.
ensure_all() {
  ensure_engine
  ensure_dependencies
  ensure_build
  ensure_debian_base
  ensure_node_base
  [ -n "${REDIS_URL:-}" ] || has_command redis-server || ensure_redis_base
}

# Installs bubblewrap, and unpacks for it the templates that the arguments name, or --all. Call ensure_test_images
# first. On a host that cannot run bubblewrap, its tests fail and say why.
ensure_bubblewrap() {
  # Root's containers run as another user, who may not enter root's home folder.
  if [ "$(id -u)" -eq 0 ]; then
    TEST_ROOTFS_DIR=/var/cache/fumehood/test-rootfs
  else
    TEST_ROOTFS_DIR="$CACHE_DIR/rootfs"
  fi
  export TEST_ROOTFS_DIR
  [ "$(uname)" = Linux ] || return 0
  has_command bwrap || install_packages bubblewrap
  FUMEHOOD_ENGINE=bubblewrap FUMEHOOD_ROOTFS_DIR="$TEST_ROOTFS_DIR" FUMEHOOD_CONFIG='' \
    FUMEHOOD_DATA_DIR="$TEST_DATA_DIR" node dist/cli/main.js images build "$@" --quiet >/dev/null
}

# Builds the microVM engine's own image. Call ensure_bubblewrap first. VMs are emulated unless
# FUMEHOOD_MICROVM_ACCEL is kvm.
ensure_microvm() {
  export FUMEHOOD_MICROVM_ACCEL="${FUMEHOOD_MICROVM_ACCEL:-tcg}"
  FUMEHOOD_ENGINE=microvm FUMEHOOD_ROOTFS_DIR="$TEST_ROOTFS_DIR" FUMEHOOD_CONFIG='' \
    FUMEHOOD_DATA_DIR="$TEST_DATA_DIR" node dist/cli/main.js images build bash --quiet >/dev/null
}

# Replaces this shell with the command, in a systemd scope if one can be made. Under cgroup v2, bubblewrap's containers
# need a cgroup that systemd has delegated.
exec_in_delegated_cgroup() {
  local manager=--user
  [ "$(id -u)" -ne 0 ] || manager=--system
  local scope=(systemd-run "$manager" --scope --quiet --collect -p Delegate=yes)
  if [ -f /sys/fs/cgroup/cgroup.controllers ] && "${scope[@]}" true 2>/dev/null; then exec "${scope[@]}" "$@"; fi
  exec "$@"
}

# Builds every template but those of the extra languages into the engine's cache, and writes the image lock to a folder
# that each test deployment copies from.
ensure_test_images() {
  export TEST_DATA_DIR="$PWD/node_modules/.cache/fumehood"
  FUMEHOOD_ENGINE=docker FUMEHOOD_CONFIG='' FUMEHOOD_DATA_DIR="$TEST_DATA_DIR" \
    node dist/cli/main.js images build --all --quiet >/dev/null
}
