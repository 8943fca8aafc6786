# Installs the tests' Python tools, each set in a virtual environment of its own.

# Prints the name of the first Python that is new enough, or nothing. The default `python3` may be older than another
# version that is installed.
find_python() {
  local name
  for name in python3 python3.14 python3.13 python3.12 python3.11; do
    "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
    echo "$name"
    return
  done
}

# Debian ships ensurepip, which a virtual environment needs, in a package of its own.
can_make_venvs() { "$1" -c 'import ensurepip, venv' 2>/dev/null; }

ensure_python_sdks() {
  local older=test/e2e/sandboxes/older-sdks
  ensure_venv TEST_PYTHON test/e2e/sandboxes/python/requirements.txt pytest "E2B's Python SDKs"
  ensure_venv TEST_PYTHON_SDK_2_9 "$older/requirements-2.9.txt" e2b_code_interpreter "E2B's code interpreter SDK 2.9"
  ensure_venv TEST_PYTHON_SDK_2_6 "$older/requirements-2.6.txt" e2b_code_interpreter "E2B's code interpreter SDK 2.6"
}

ensure_schemathesis() {
  ensure_venv TEST_SCHEMATHESIS_PYTHON test/system/schema/schemathesis/requirements.txt schemathesis Schemathesis
}

# Usage: ensure_venv VARIABLE REQUIREMENTS MODULE TITLE [PIP_OPTION...]
# Builds the environment unless it already has MODULE, and exports the path of its interpreter as VARIABLE.
ensure_venv() {
  local venv
  venv="$CACHE_DIR/python/$(fingerprint <"$2")"
  export "$1=$venv/bin/python"
  # This check also fails if the Python that the environment was made from has been removed or upgraded.
  "$venv/bin/python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$3" 2>/dev/null ||
    build_venv "$venv" "$2" "${@:4}"
}

build_venv() {
  local venv="$1"
  local requirements="$2"
  local title="$3"
  local python
  local built
  has_command python3 || [ -n "$(find_python)" ] || install_packages python3-venv
  python="$(find_python)"
  [ -n "$python" ] || die "the tests with $title need Python 3.11 or later, and this is $(python3 --version)."
  can_make_venvs "$python" || install_packages "$python-venv"
  say "Installing $title"
  mkdir -p "$CACHE_DIR/python"
  # The environment is linked into place only when complete, so that neither an interrupt nor a concurrent run leaves a
  # partial one there.
  built="$(mktemp -d "$venv.XXXXXX")"
  "$python" -m venv "$built" >&2 &&
    "$built/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$requirements" "${@:4}" \
      </dev/null >&2 || { rm -rf "$built"; die "could not install $requirements."; }
  ln -sfn "$built" "$venv"
}
