#!/usr/bin/env bash
# Runs the containment, language, fork, sandbox, state, root, build, egress, policy and agent tests with every container made by bubblewrap.
# Any arguments go to Vitest, and replace that selection of tests.
. "$(dirname "$0")/../setup/all.sh"
. scripts/setup/python.sh
. scripts/setup/s3.sh

ensure_all
ensure_redis_base
ensure_registry_base
ensure_test_images
ensure_bubblewrap --all
ensure_python_sdks
ensure_minio

export FUMEHOOD_ENGINE=bubblewrap
vitest() { (exec_in_delegated_cgroup node_modules/.bin/vitest run "$@"); }

if [ $# -gt 0 ]; then
  vitest "$@"
else
  status=0
  vitest --mode languages || status=$?
  vitest --mode forks || status=$?
  vitest --mode state || status=$?
  vitest --mode root || status=$?
  vitest --mode builds || status=$?
  vitest test/e2e/{containment,sandboxes,egress,policy,agents} || status=$?
  exit "$status"
fi
