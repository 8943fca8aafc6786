# Finds Docker Compose, or fetches it from conda-forge. Exports TEST_COMPOSE, which is "plugin" if `docker compose`
# works, and otherwise the path of the fetched program.

ensure_compose() {
  local fetched="$CACHE_DIR/compose/bin/docker-compose"
  if docker compose version >/dev/null 2>&1; then
    export TEST_COMPOSE=plugin
    return
  fi
  if [ ! -x "$fetched" ]; then
    has_command micromamba || die "Docker Compose is not installed. See https://docs.docker.com/compose/install/"
    fetch_from_conda 'Docker Compose' "$CACHE_DIR/compose" 'docker-compose>=5'
  fi
  export TEST_COMPOSE="$fetched"
}
