#!/usr/bin/env bash
# Runs the containment, language, sandbox and egress tests with every container made by bubblewrap.
# Arguments go to Vitest, in place of all that.
. "$(dirname "$0")/setup/all.sh"
. scripts/setup/python.sh

ensure_all
ensure_redis_base
ensure_test_images
ensure_bubblewrap --all
ensure_python_sdks

export FUMEHOOD_ENGINE=bubblewrap
[ $# -gt 0 ] || set -- test/containment test/e2e/languages test/e2b test/sandbox test/e2e/egress test/e2e/policy
delegated node_modules/.bin/vitest run "$@"
