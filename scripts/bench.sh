#!/usr/bin/env bash
# Runs a benchmark of test/bench against the built service, after whatever set-up is still missing.
# Seven benchmarks are programs of their own. Any other argument names a section of the speed benchmark.
. "$(dirname "$0")/setup/all.sh"

case "${1:-}" in
  against | compile | endurance | humaneval | images | microvm | pod) ;;
  *) set -- speed "$@" ;;
esac

ensure_all
ensure_test_images
ensure_bubblewrap python node bash base python-data gcc java
[ "$1" != microvm ] || ensure_microvm
[ "$1" != pod ] || exec_in_delegated_cgroup bash scripts/with-cluster.sh npx --no-install tsx test/bench/pod.ts
exec_in_delegated_cgroup npx --no-install tsx "test/bench/$1.ts" "${@:2}"
