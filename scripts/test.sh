#!/usr/bin/env bash
# Runs the tests on real Docker and real Redis, after whatever set-up is still missing. Arguments go to Vitest.
# With none, it leaves out those that are tagged slow.
. "$(dirname "$0")/setup/all.sh"
. scripts/setup/python.sh

ensure_all
ensure_redis_base
ensure_registry_base
ensure_test_images
ensure_bubblewrap python bash
ensure_python_sdks
[ $# -gt 0 ] || set -- --tags-filter='!slow'
delegated npx --no-install vitest run "$@"
