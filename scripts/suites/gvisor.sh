#!/usr/bin/env bash
# Runs the tests that are about gVisor, and then the containment, language, saving and sandbox tests with every container
# under gVisor. Any arguments go to Vitest, and replace that selection of tests.
. "$(dirname "$0")/../setup/all.sh"
. scripts/setup/s3.sh

ensure_all
ensure_redis_base
ensure_runsc
ensure_test_images
ensure_minio

export FUMEHOOD_RUNTIME=runsc
# This config applies to tests that have none of their own. An idle gVisor container uses CPU, so pools fill only on
# demand. Programs start several times slower under gVisor, so they get more time, and fewer tests run at once.
export TEST_DEFAULT_CONFIG='{ pool: { min: 0, max: 1 }, limits: { default: { timeoutMs: 60000 } } }'
vitest() { npx --no-install vitest run --reporter=verbose --maxWorkers=2 --maxConcurrency=2 "$@"; }

if [ $# -gt 0 ]; then
  vitest "$@"
else
  status=0
  vitest --mode gvisor || status=$?
  vitest --mode languages || status=$?
  vitest --mode state trees volumes || status=$?
  vitest test/e2e/containment test/e2e/sandboxes/{commands,files,folders,hints,interpreter,previews} || status=$?
  exit "$status"
fi
