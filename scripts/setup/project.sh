# The checkout itself: its dependencies and its compiled form. Each step is skipped while it is current.

ensure_dependencies() {
  [ "$(node -p 'parseInt(process.versions.node)')" -ge 20 ] ||
    die "Fumehood needs Node 20 or later, and this is $(node --version)."
  cmp -s package-lock.json node_modules/.installed-lock && return
  say "Installing npm dependencies"
  npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  cp package-lock.json node_modules/.installed-lock
}

ensure_build() {
  [ -f dist/.built ] && [ -z "$(find src tsconfig.json package-lock.json -newer dist/.built)" ] && return
  say "Compiling TypeScript"
  npm run --silent build >&2
  touch dist/.built
}
