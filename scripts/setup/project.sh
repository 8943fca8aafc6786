# Installs the checkout's dependencies and compiles it. Each step is skipped if its result is up to date.

# These are the versions in which `require` can load an ES module. Keep them in step with package.json and
# src/cli/main.ts.
check_node() {
  local needs='Fumehood needs Node 20.19 or a later 20, or 22.12 or later'
  local remedy='Get one from https://nodejs.org.'
  local version
  local major
  local minor
  has_command node || die "$needs, and there is none on the PATH. $remedy"
  version="$(node --version)"
  IFS=. read -r major minor _ <<<"${version#v}"
  case "$major" in
    20) [ "$minor" -ge 19 ] ;;
    22) [ "$minor" -ge 12 ] ;;
    *) [ "$major" -gt 22 ] ;;
  esac || die "$needs, and this is $version. $remedy"
}

# The check runs as soon as this file is sourced, so that nothing is installed or started for an unsupported Node.
check_node

ensure_dependencies() {
  cmp -s package-lock.json node_modules/.installed-lock && return
  say "Installing npm dependencies"
  npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  cp package-lock.json node_modules/.installed-lock
}

ensure_build() {
  [ -f dist/.built ] && [ -z "$(find src scripts/build-console.ts tsconfig.json package-lock.json -newer dist/.built)" ] && return
  say "Compiling TypeScript"
  npm run --silent build >&2
  touch dist/.built
}
