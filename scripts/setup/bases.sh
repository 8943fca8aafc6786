# Finds the public images that Fumehood's own are built on. While no registry can be reached, it builds a stand-in for
# each from Debian's packages (Node comes from conda-forge), and exports the setting that names the stand-in.

# This file holds the error of a pull that took long to find no registry, as happens behind a firewall that drops
# packets.
SLOW_PULL_ERROR="$CACHE_DIR/slow-pull-error"
SLOW_PULL_SECONDS=5
SLOW_PULL_RETRY_MINUTES=60
# This is set once a pull has shown that no registry can be reached.
registry_unreachable=""

has_image() { docker image inspect "$1" >/dev/null 2>&1; }

# Usage: ensure_base NAME SETTING PUBLIC_IMAGE
ensure_base() {
  local name="$1"
  local setting="$2"
  local public="$3"
  local stand_in
  [ -z "${!setting:-}" ] || return 0
  has_image "$public" && return
  stand_in="$(stand_in_tag "$name")"
  has_image "$stand_in" && skip_pulls_after_slow_failure
  if [ -z "$registry_unreachable" ]; then
    pull_base "$public" && return
  fi
  if ! has_image "$stand_in"; then
    [ -n "$registry_unreachable" ] ||
      die "could not pull $public. Mend the cause above and try again, or set $setting to a copy that your engine can reach."
    say "No registry answers, so a stand-in for $public is built"
    build_stand_in "$name" "$stand_in"
  fi
  say "Using $stand_in until $public can be pulled"
  export "$setting=$stand_in"
}

# Pulls an image. If that fails, it prints the error, and sets registry_unreachable if that was the cause.
pull_base() {
  local error
  local started="$SECONDS"
  say "Pulling $1"
  if { error="$(docker pull "$1" 2>&1 >&3)"; } 3>&2; then
    rm -f "$SLOW_PULL_ERROR"
    return 0
  fi
  printf '%s\n' "$error" >&2
  is_registry_unreachable "$error" || return 1
  registry_unreachable=yes
  if [ $((SECONDS - started)) -ge "$SLOW_PULL_SECONDS" ]; then
    mkdir -p "$CACHE_DIR"
    printf '%s\n' "$error" >"$SLOW_PULL_ERROR"
  fi
  return 1
}

# Succeeds if a pull's error says that its first request found no host, no route or no answer, or was blocked on the
# way. A rate limit, a refused login, a bad certificate and a broken download all come from a registry that can be
# reached.
is_registry_unreachable() {
  local no_answer='dial tcp|Client\.Timeout exceeded|context deadline exceeded|TLS handshake timeout'
  local blocked='connection reset|": (EOF|Forbidden|Bad Gateway|Service Unavailable)$'
  grep -qE "^Error response from daemon: .*($no_answer|$blocked)" <<<"$1"
}

# Treats registries as unreachable if a pull timed out recently, so that each start does not wait for it again.
skip_pulls_after_slow_failure() {
  [ -z "$registry_unreachable" ] && [ -n "$(find "$SLOW_PULL_ERROR" -mmin "-$SLOW_PULL_RETRY_MINUTES" 2>/dev/null)" ] || return 0
  say "No registry answered within the last hour. To try again now, delete $SLOW_PULL_ERROR"
  cat "$SLOW_PULL_ERROR" >&2
  registry_unreachable=yes
}

ensure_debian_base() { ensure_base debian FUMEHOOD_DEBIAN_IMAGE debian:13-slim; }
ensure_node_base() { ensure_base node FUMEHOOD_NODE_IMAGE node:24-trixie-slim; }
ensure_redis_base() { ensure_base redis FUMEHOOD_REDIS_IMAGE redis:7.4-alpine; }
ensure_prometheus_base() { ensure_base prometheus FUMEHOOD_PROMETHEUS_IMAGE prom/prometheus:v3.5.0; }
ensure_registry_base() { ensure_base registry TEST_REGISTRY_IMAGE registry:2; }
ensure_nginx_base() { ensure_base nginx TEST_NGINX_IMAGE nginx:1.28; }

HOST_CA_BUNDLE="${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}"

stand_in_tag() {
  local inputs=(scripts/stand-ins/{debian.Dockerfile,slim.dpkg.cfg} "scripts/stand-ins/$1.Dockerfile" "$HOST_CA_BUNDLE")
  echo "fumehood-stand-in/$1:$({ cat "${inputs[@]}" 2>/dev/null || true; } | fingerprint)"
}

build_stand_in() {
  local name="$1"
  local tag="$2"
  local debian
  local context
  debian="$(stand_in_tag debian)"
  [ "$name" = debian ] || has_image "$debian" || build_stand_in debian "$debian"
  context="$(mktemp -d)"
  cp "scripts/stand-ins/$name.Dockerfile" "$context/Dockerfile"
  case "$name" in
  debian) fetch_debian "$context" ;;
  node) fetch_node "$context" ;;
  garage) cp "$CLUSTER_TOOLS/bin/garage" "$context" ;;
  esac
  say "Building $tag"
  DOCKER_BUILDKIT=0 docker build --quiet --force-rm --network host --build-arg "DEBIAN_IMAGE=$debian" \
    $(proxy_flags --build-arg) --tag "$tag" "$context" >"$context.log" 2>&1 ||
    die "could not build $tag:" "$(tail -n 30 "$context.log")"
  rm -rf "$context" "$context.log"
}

fetch_debian() {
  has_command apt-get || die "a stand-in base can be built only on Debian or Ubuntu." \
    "Set FUMEHOOD_DEBIAN_IMAGE and FUMEHOOD_NODE_IMAGE to copies that your engine can reach."
  has_command mmdebstrap || install_packages mmdebstrap debian-archive-keyring
  say "Fetching Debian 13 with mmdebstrap (about half a minute)"
  mmdebstrap --quiet --variant=minbase --dpkgopt=scripts/stand-ins/slim.dpkg.cfg trixie "$1/root.tar" </dev/null >&2
  cp "$HOST_CA_BUNDLE" "$1/host-ca.crt"
}

fetch_node() {
  has_command micromamba || die "the stand-in for Node 24 comes from conda-forge, and micromamba is not installed." \
    "Install micromamba, or set FUMEHOOD_NODE_IMAGE to a copy of node:24-trixie-slim that your engine can reach."
  fetch_from_conda 'Node 24' "$1/node" --always-copy --relocate-prefix /opt/node nodejs=24
}
