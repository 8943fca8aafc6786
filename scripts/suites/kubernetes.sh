#!/usr/bin/env bash
# Installs the chart on a real cluster, and runs its tests and the containment tests there. Any arguments go to Vitest,
# and leave the containment tests out.
. "$(dirname "$0")/../setup/all.sh"
. scripts/setup/s3.sh

if [ -z "${TEST_CLUSTER_DIR:-}" ]; then
  ensure_all
  ensure_minio
  has_command redis-server || install_packages redis-server
  exec bash scripts/with-cluster.sh bash scripts/suites/kubernetes.sh "$@"
fi

vitest() { node_modules/.bin/vitest run --no-file-parallelism "$@"; }

status=0
vitest --mode kubernetes "$@" || status=$?
[ $# -gt 0 ] || vitest --config test/system/kubernetes/containment.config.ts test/e2e/containment || status=$?
exit "$status"
