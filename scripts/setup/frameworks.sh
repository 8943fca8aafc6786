# Installs the agent frameworks that the tests drive. Source python.sh first.

FRAMEWORK_CLIENTS=test/system/agents/clients

# Usage: ensure_from_conda PACKAGE
# Installs the package from conda-forge unless it is in the cache, and puts it first on the PATH.
ensure_from_conda() {
  local prefix="$CACHE_DIR/conda/${1/=/-}"
  if [ ! -e "$prefix/.installed" ]; then
    has_command micromamba || die "the frameworks need $1 or later. Install it, or install micromamba to have it fetched."
    rm -rf "$prefix"
    fetch_from_conda "$1" "$prefix" "$1"
    touch "$prefix/.installed"
  fi
  PATH="$prefix/bin:$PATH"
}

# The frameworks need a newer Python and Node than Fumehood does, so the PATH is changed only for these steps.
ensure_frameworks() {
  local own_path="$PATH"
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null || ensure_from_conda python=3.12
  ensure_venv TEST_PYTHON_OPENAI_AGENTS "$FRAMEWORK_CLIENTS/openai-agents.txt" agents "the OpenAI Agents SDK"
  ensure_venv TEST_PYTHON_INSPECT "$FRAMEWORK_CLIENTS/inspect.txt" inspect_sandboxes Inspect
  ensure_venv TEST_PYTHON_DEEPAGENTS "$FRAMEWORK_CLIENTS/deepagents.txt" deepagents "Deep Agents"
  ensure_venv TEST_PYTHON_JUDGES "$FRAMEWORK_CLIENTS/judges.txt" judge0 "the clients of Judge0 and SandboxFusion" --no-deps

  node -e 'process.exit(Number(process.versions.node.split(".")[0] < 24))' || ensure_from_conda nodejs=24
  TEST_FRAMEWORKS_NODE="$(command -v node)"
  TEST_FRAMEWORKS_DIR="$CACHE_DIR/frameworks/$(fingerprint <"$FRAMEWORK_CLIENTS/package-lock.json")"
  export TEST_FRAMEWORKS_NODE TEST_FRAMEWORKS_DIR
  if [ ! -e "$TEST_FRAMEWORKS_DIR/.installed" ]; then
    say "Installing Mastra and ComputeSDK"
    mkdir -p "$TEST_FRAMEWORKS_DIR"
    cp "$FRAMEWORK_CLIENTS"/package{,-lock}.json "$TEST_FRAMEWORKS_DIR"
    (cd "$TEST_FRAMEWORKS_DIR" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
    touch "$TEST_FRAMEWORKS_DIR/.installed"
  fi
  PATH="$own_path"
}
