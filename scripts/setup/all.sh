# Sourced by each entry script: moves to the checkout and defines the set-up steps.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# Where dockerd lives; root's PATH lacks it after a plain `su`.
PATH="$PATH:/usr/sbin:/sbin"

. scripts/setup/host.sh
. scripts/setup/project.sh
. scripts/setup/engine.sh
. scripts/setup/bases.sh

# All that `fumehood serve` needs before it can build its own images.
ensure_all() {
  ensure_engine
  ensure_dependencies
  ensure_build
  ensure_debian_base
  ensure_node_base
  [ -n "${REDIS_URL:-}" ] || has redis-server || ensure_redis_base
}

# Builds every template into the engine's cache, and locks them in a folder that each test deployment copies from.
ensure_test_images() {
  export TEST_DATA_DIR="$PWD/node_modules/.cache/fumehood"
  FUMEHOOD_CONFIG='' FUMEHOOD_DATA_DIR="$TEST_DATA_DIR" node dist/cli/main.js images build --all --quiet >/dev/null
}
