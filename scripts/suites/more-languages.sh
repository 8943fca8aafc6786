#!/usr/bin/env bash
# Builds the image of each extra language, and runs programs in it.
. "$(dirname "$0")/../setup/all.sh"

has_command redis-server || install_packages redis-server
ensure_all
# These images have a lock of their own, because `npm test` keeps every image in its lock up to date.
export TEST_DATA_DIR="$PWD/node_modules/.cache/fumehood-more-languages"
languages="$(node --input-type=module --eval "
  import { EXTRA_DEFINITIONS } from './dist/core/languages/extra/index.js';
  console.log(EXTRA_DEFINITIONS.map(({ name }) => name).join(' '));
")"
FUMEHOOD_ENGINE=docker FUMEHOOD_CONFIG='' FUMEHOOD_DATA_DIR="$TEST_DATA_DIR" \
  node dist/cli/main.js images build python node bash $languages --quiet >/dev/null
if [ "${FUMEHOOD_ENGINE:-}" = bubblewrap ]; then ensure_bubblewrap python node bash $languages; fi
exec_in_delegated_cgroup npx --no-install vitest run --mode more-languages --no-file-parallelism "$@"
