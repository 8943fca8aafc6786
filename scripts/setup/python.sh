# Installs E2B's Python SDKs and pytest in a virtual environment, and exports its interpreter as TEST_PYTHON.

PYTHON_REQUIREMENTS=test/e2b/python/requirements.txt

# The first Python that is new enough, or nothing. The usual `python3` may be older than one beside it.
find_python() {
  local name
  for name in python3 python3.14 python3.13 python3.12 python3.11; do
    "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
    echo "$name"
    return
  done
}

# Debian ships ensurepip, which a virtual environment needs, in a package of its own.
makes_venvs() { "$1" -c 'import ensurepip, venv' 2>/dev/null; }

ensure_python_sdks() {
  local venv
  venv="$CACHE_DIR/python/$(fingerprint <"$PYTHON_REQUIREMENTS")"
  export TEST_PYTHON="$venv/bin/python"
  # This also fails once the Python that it was made from is removed, or replaced by another version.
  "$TEST_PYTHON" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("pytest"))' 2>/dev/null ||
    build_venv "$venv"
}

build_venv() {
  local python built
  has python3 || [ -n "$(find_python)" ] || install_packages python3-venv
  python="$(find_python)"
  [ -n "$python" ] || die "the tests of E2B's Python SDKs need Python 3.11 or later, and this is $(python3 --version)."
  makes_venvs "$python" || install_packages "$python-venv"
  say "Installing E2B's Python SDKs"
  mkdir -p "$CACHE_DIR/python"
  # Linked into place only when whole, so that neither an interrupt nor a second run leaves half of one there.
  built="$(mktemp -d "$1.XXXXXX")"
  "$python" -m venv "$built" >&2 &&
    "$built/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$PYTHON_REQUIREMENTS" \
      </dev/null >&2 || { rm -rf "$built"; die "could not install $PYTHON_REQUIREMENTS."; }
  ln -sfn "$built" "$1"
}
