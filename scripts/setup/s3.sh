# Finds MinIO, the S3 server for the tests, or fetches it from conda-forge, and exports its path as TEST_MINIO.

# If neither MinIO nor micromamba is installed, this does nothing, and the tests that need MinIO fail and say why.
ensure_minio() {
  local fetched="$CACHE_DIR/minio/bin/minio"
  if has_command minio; then
    export TEST_MINIO=minio
    return
  fi
  if [ ! -x "$fetched" ]; then
    has_command micromamba || return 0
    fetch_from_conda MinIO "$CACHE_DIR/minio" minio-server
  fi
  export TEST_MINIO="$fetched"
}
