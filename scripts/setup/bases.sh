# Finds the public images that ours start from. Where no registry answers, it builds a stand-in for each
# from Debian's packages (Node from conda-forge), and exports the setting that names it.

has_image() { docker image inspect "$1" >/dev/null 2>&1; }

# ensure_base NAME SETTING PUBLIC_IMAGE
ensure_base() {
  local name="$1" setting="$2" public="$3" stand_in
  [ -z "${!setting:-}" ] || return 0
  has_image "$public" && return
  stand_in="$(stand_in_tag "$name")"
  if ! has_image "$stand_in"; then
    say "Pulling $public"
    docker pull "$public" >&2 && return
    say "No registry gave $public. Building a stand-in for it"
    build_stand_in "$name" "$stand_in"
  fi
  export "$setting=$stand_in"
}

ensure_debian_base() { ensure_base debian FUMEHOOD_DEBIAN_IMAGE debian:13-slim; }
ensure_node_base() { ensure_base node FUMEHOOD_NODE_IMAGE node:24-trixie-slim; }
ensure_redis_base() { ensure_base redis FUMEHOOD_REDIS_IMAGE redis:7.4-alpine; }
ensure_prometheus_base() { ensure_base prometheus FUMEHOOD_PROMETHEUS_IMAGE prom/prometheus:v3.5.0; }
ensure_registry_base() { ensure_base registry TEST_REGISTRY_IMAGE registry:2; }
ensure_nginx_base() { ensure_base nginx TEST_NGINX_IMAGE nginx:1.28; }

HOST_CA_BUNDLE="${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}"

stand_in_tag() {
  local inputs=(scripts/stand-ins/debian.Dockerfile "scripts/stand-ins/$1.Dockerfile" "$HOST_CA_BUNDLE")
  echo "fumehood-stand-in/$1:$({ cat "${inputs[@]}" 2>/dev/null || true; } | fingerprint)"
}

build_stand_in() {
  local name="$1" tag="$2" debian context
  debian="$(stand_in_tag debian)"
  [ "$name" = debian ] || has_image "$debian" || build_stand_in debian "$debian"
  context="$(mktemp -d)"
  cp "scripts/stand-ins/$name.Dockerfile" "$context/Dockerfile"
  case "$name" in
  debian) fetch_debian "$context" ;;
  node) fetch_node "$context" ;;
  esac
  say "Building $tag"
  DOCKER_BUILDKIT=0 docker build --quiet --force-rm --network host --build-arg "DEBIAN_IMAGE=$debian" \
    --tag "$tag" "$context" >"$context.log" 2>&1 || die "could not build $tag:" "$(tail -n 30 "$context.log")"
  rm -rf "$context" "$context.log"
}

fetch_debian() {
  has apt-get || die "a stand-in base can be built only on Debian or Ubuntu." \
    "Set FUMEHOOD_DEBIAN_IMAGE and FUMEHOOD_NODE_IMAGE to copies that your engine can reach."
  has mmdebstrap || install_packages mmdebstrap debian-archive-keyring
  say "Fetching Debian 13 with mmdebstrap (about half a minute)"
  mmdebstrap --quiet --variant=minbase --include=ca-certificates \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    trixie "$1/root.tar" </dev/null >&2
  cp "$HOST_CA_BUNDLE" "$1/host-ca.crt"
}

fetch_node() {
  has micromamba || die "the stand-in for Node 24 comes from conda-forge, and micromamba is not installed." \
    "Install micromamba, or set FUMEHOOD_NODE_IMAGE to a copy of node:24-trixie-slim that your engine can reach."
  say "Fetching Node 24 from conda-forge"
  micromamba create --quiet --yes --always-copy --override-channels --channel conda-forge \
    --prefix "$1/node" --relocate-prefix /opt/node nodejs=24 </dev/null >/dev/null
}
