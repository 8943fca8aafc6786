#!/usr/bin/env bash
# Runs one of the suites that are too heavy for `npm test`. Arguments after its name go to Vitest.
set -euo pipefail
scripts="$(dirname "$0")"
suite="${1:-}"

case "$suite" in
  builds | faults | languages | ready-agents | root | state) exec bash "$scripts/test.sh" --mode "$suite" "${@:2}" ;;
  soak) exec bash "$scripts/test.sh" --mode soak --no-file-parallelism "${@:2}" ;;
  agents | browser | bubblewrap | chart | compose | emulated | gvisor | kubernetes | microvm | more-languages | package | schema)
    exec bash "$scripts/suites/$suite.sh" "${@:2}"
    ;;
  *)
    echo 'error: name a suite, as in: npm run test:system -- faults' >&2
    echo 'The suites are agents, browser, bubblewrap, builds, chart, compose, emulated, faults, gvisor, kubernetes, languages, microvm, more-languages, package, ready-agents, root, schema, soak and state.' >&2
    exit 2
    ;;
esac
