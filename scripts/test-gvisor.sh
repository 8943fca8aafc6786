#!/usr/bin/env bash
# Runs the containment and language tests with every container under gVisor, then the tests that are about gVisor.
# Arguments go to Vitest, in place of those folders.
. "$(dirname "$0")/setup/all.sh"

ensure_all
ensure_redis_base
ensure_runsc
ensure_test_images

export FUMEHOOD_RUNTIME=runsc
[ $# -eq 0 ] || exec npx --no-install vitest run "$@"
status=0
npx --no-install vitest run test/containment test/e2e/languages || status=$?
npx --no-install vitest run --mode gvisor || status=$?
exit "$status"
