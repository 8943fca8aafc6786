#!/usr/bin/env bash
# Runs one program of test/bench against the built service, after whatever set-up is still missing.
. "$(dirname "$0")/setup/all.sh"

ensure_all
ensure_test_images
exec npx --no-install tsx "test/bench/$1.ts" "${@:2}"
