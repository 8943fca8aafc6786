# Finds Valkey, or fetches it from conda-forge, and exports its path as TEST_VALKEY.

# If neither Valkey nor micromamba is installed, this does nothing, and the tests that need Valkey fail and say why.
ensure_valkey() {
  local fetched="$CACHE_DIR/valkey/bin/valkey-server"
  if has_command valkey-server; then
    export TEST_VALKEY=valkey-server
    return
  fi
  if [ ! -x "$fetched" ]; then
    has_command micromamba || return 0
    fetch_from_conda Valkey "$CACHE_DIR/valkey" valkey-server
  fi
  export TEST_VALKEY="$fetched"
}
