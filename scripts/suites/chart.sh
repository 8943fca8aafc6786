#!/usr/bin/env bash
# Lints the Helm chart, and tests what it renders. This needs no cluster. Arguments go to Vitest.
. "$(dirname "$0")/../setup/all.sh"
. scripts/setup/helm.sh

ensure_dependencies
ensure_helm
"$TEST_HELM" lint --strict deploy/helm/fumehood
exec npx --no-install vitest run --mode chart "$@"
