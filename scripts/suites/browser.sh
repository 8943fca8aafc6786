#!/usr/bin/env bash
# Tests the console and the /docs page in a real browser. Arguments go to Vitest.
. "$(dirname "$0")/../setup/all.sh"
. scripts/setup/browser.sh

ensure_all
ensure_test_images
ensure_browser
exec npx --no-install vitest run --mode chromium "$@"
