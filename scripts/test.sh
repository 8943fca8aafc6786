#!/usr/bin/env bash
# Runs the tests on real Docker and real Redis, after whatever set-up is still missing. Arguments go to Vitest.
. "$(dirname "$0")/setup/all.sh"
. scripts/setup/python.sh
. scripts/setup/s3.sh
. scripts/setup/valkey.sh

# The store's tests need a local redis-server, and the other tests start much sooner with one.
has_command redis-server || install_packages redis-server
ensure_all
ensure_redis_base
ensure_registry_base
ensure_test_images
ensure_bubblewrap python node bash
ensure_python_sdks
ensure_minio
ensure_valkey
exec_in_delegated_cgroup npx --no-install vitest run "$@"
