#!/usr/bin/env bash
# Runs the tests that are about microVMs, and then the containment tests and the main tests of executions, sandboxes,
# egress, snapshots and root, with every container in a VM. Any arguments go to Vitest, and replace that selection.
. "$(dirname "$0")/../setup/all.sh"
. scripts/setup/s3.sh

ensure_all
ensure_redis_base
ensure_test_images
ensure_bubblewrap python node bash base code-interpreter-v1
ensure_microvm
ensure_minio

export FUMEHOOD_ENGINE=microvm
# This config applies to tests that have none of their own. Programs are many times slower under emulation, so they get
# more time, and fewer tests run at once.
export TEST_DEFAULT_CONFIG='{ pool: { min: 0, max: 1 }, limits: { default: { timeoutMs: 60000 } } }'
vitest() { (exec_in_delegated_cgroup node_modules/.bin/vitest run --maxWorkers=2 --maxConcurrency=2 "$@"); }

if [ $# -gt 0 ]; then
  vitest "$@"
else
  status=0
  vitest --mode microvm || status=$?
  vitest test/e2e/{containment,egress} test/e2e/executions/{cases,files,lifecycle,run,streams} \
    test/e2e/sandboxes/{commands,files,folders,hints,lifecycle,previews} || status=$?
  vitest --mode state snapshots trees volumes || status=$?
  vitest --mode root || status=$?
  exit "$status"
fi
