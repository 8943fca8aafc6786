# Finds Helm, or fetches it from conda-forge, and exports its path as TEST_HELM.

ensure_helm() {
  local fetched="$CACHE_DIR/helm/bin/helm"
  if has_command helm; then
    export TEST_HELM=helm
    return
  fi
  if [ ! -x "$fetched" ]; then
    has_command micromamba || die "Helm is not installed. See https://helm.sh/docs/intro/install/"
    fetch_from_conda Helm "$CACHE_DIR/helm" 'kubernetes-helm>=3.18'
  fi
  export TEST_HELM="$fetched"
}
