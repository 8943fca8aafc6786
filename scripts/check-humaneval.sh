#!/usr/bin/env bash
# Runs HumanEval's programs, right and broken, through the HTTP API. The argument is the path of HumanEval.jsonl.gz.
. "$(dirname "$0")/setup/all.sh"

[ $# -eq 1 ] || die "give the path of HumanEval.jsonl.gz, from github.com/openai/human-eval:" \
  "  npm run check:humaneval -- PATH"
ensure_all
ensure_test_images
exec npx --no-install tsx test/bench/humaneval.ts "$1"
