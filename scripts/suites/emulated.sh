#!/usr/bin/env bash
# Runs test/system/hosts against both engines in an emulated machine with cgroup v2. Arguments go to Vitest. Only the
# worker for bubblewrap runs inside the machine, because Node is very slow under emulation.
. "$(dirname "$0")/../setup/all.sh"
. scripts/setup/emulated.sh
. scripts/setup/s3.sh
. scripts/setup/worker-image.sh

ensure_engine
ensure_dependencies
ensure_build
ensure_debian_base
ensure_node_base
ensure_redis_base
[ -n "${TEST_WORKER_IMAGE:-}" ] || ensure_worker_image
ensure_minio
export FUMEHOOD_CONFIG=''
BUILT_DIR="$PWD/node_modules/.cache/fumehood"
FUMEHOOD_DATA_DIR="$BUILT_DIR" node dist/cli/main.js images build python --quiet >/dev/null

# Unless a machine is already up, boot one and run this script again. The steps above are then up to date.
[ -n "${TEST_MACHINE_SSH:-}" ] || exec bash scripts/with-machine.sh bash scripts/suites/emulated.sh "$@"

# Images are copied by the tag that `fumehood images build` gave them, because an image's id can differ from one engine
# to the next.
copy_image() {
  local tag
  tag="localhost/fumehood/$1:$(node -p 'const lock = require(process.argv[1]);
    ({ ...lock.templates, guest: lock.guest })[process.argv[2]].inputs' "$BUILT_DIR/images.lock.json" "$1")"
  machine_docker 60 image inspect "$tag" >/dev/null 2>&1 && return
  say "Copying the $1 image into the machine"
  timeout --foreground 900 docker save "$tag" | machine_docker 900 load --quiet >/dev/null
}
copy_image guest
copy_image python

# The machine has no network to build with, so this only finds the copied images, and locks the ids that they have
# there.
export TEST_DATA_DIR="$(dirname "$TEST_MACHINE_SSH")/images"
DOCKER_HOST="$TEST_MACHINE_DOCKER_HOST" FUMEHOOD_DATA_DIR="$TEST_DATA_DIR" \
  timeout --foreground 300 node dist/cli/main.js images build python --quiet >/dev/null

# Vitest is not started through npx, so that the signal that ends this process reaches it.
exec node_modules/.bin/vitest run --mode emulated --no-file-parallelism "$@"
