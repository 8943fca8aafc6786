#!/usr/bin/env bash
# Times a compiled hello world through the service and outside the hardening. The argument is the number of rounds.
. "$(dirname "$0")/setup/all.sh"

ensure_all
ensure_test_images
exec npx --no-install tsx test/bench/compile.ts "$@"
