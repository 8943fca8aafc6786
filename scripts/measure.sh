#!/usr/bin/env bash
# Runs one program of test/bench against the built service, after whatever set-up is still missing.
. "$(dirname "$0")/setup/all.sh"

ensure_all
ensure_test_images
ensure_bubblewrap python bash
delegated npx --no-install tsx "test/bench/$1.ts" "${@:2}"
