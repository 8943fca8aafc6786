# Finds a Docker engine, or starts a private one and points DOCKER_HOST at it.

ENGINE_DATA="$CACHE_DIR/engine"
# This path is short because the engine makes sockets below it, and a socket's path is limited to about 100 bytes.
ENGINE_RUN="/run/fumehood-$(printf %s "$ENGINE_DATA" | fingerprint)"
ENGINE_HOST="unix://$ENGINE_RUN/docker.sock"
RUNSC="$ENGINE_DATA/runsc"

. scripts/setup/proxies.sh

is_engine_up() { docker "$@" version >/dev/null 2>&1; }

ensure_engine() {
  export_proxies
  local version
  if version="$(docker version 2>/dev/null)"; then
    reject_podman "$version"
    return
  fi
  if [ "${DOCKER_HOST:-$ENGINE_HOST}" != "$ENGINE_HOST" ] || [ -n "${DOCKER_CONTEXT:-}" ]; then
    die "no Docker engine answers at ${DOCKER_HOST:-the context $DOCKER_CONTEXT}." \
      "Start it, or unset DOCKER_HOST and DOCKER_CONTEXT."
  fi
  if ! is_engine_up -H "$ENGINE_HOST"; then
    can_install_packages || explain_missing_engine
    start_private_engine
  fi
  export DOCKER_HOST="$ENGINE_HOST"
}

# The argument is the output of `docker version`. Podman is accepted under bubblewrap, where the engine only builds
# images.
reject_podman() {
  [[ "$1" == *"Podman Engine"* && "${FUMEHOOD_ENGINE:-docker}" = docker ]] || return 0
  die "the docker command reaches Podman, which refuses the tmpfs options that bound a container's files." \
    "Set FUMEHOOD_ENGINE=bubblewrap (see docs/bubblewrap.md), or point DOCKER_HOST at Docker."
}

explain_missing_engine() {
  if [ "$(uname)" = Darwin ]; then
    die "no Docker engine answers. Start Docker Desktop (open -a Docker), or install an engine:" \
      "  brew install colima docker docker-compose" "  colima start"
  fi
  local install=""
  if has_command dockerd; then :
  elif has_command apt-get; then install="sudo apt-get update && sudo apt-get install docker.io"
  elif has_command dnf; then install="sudo dnf install moby-engine"
  elif has_command pacman; then install="sudo pacman -S docker"
  else install="curl -fsSL https://get.docker.com | sudo sh"
  fi
  die "no Docker engine answers to $(id -un). Run these, then try again:" ${install:+"  $install"} \
    "  sudo systemctl enable --now docker" "  sudo usermod -aG docker $(id -un) && newgrp docker"
}

start_private_engine() {
  has_command dockerd || install_packages docker.io
  # Since Debian 13, the client is in a package of its own.
  has_command docker || install_packages docker-cli
  # If the kernel has AppArmor, dockerd cannot start a container without AppArmor's tools.
  if grep -qs Y /sys/module/apparmor/parameters/enabled && ! has_command apparmor_parser; then
    install_packages apparmor
  fi
  mkdir -p "$ENGINE_DATA"
  # The lock's descriptor is closed for the daemon, which would otherwise hold the lock for as long as it runs.
  (
    flock -w 120 9 || die "another set-up has been starting the private engine for two minutes."
    is_engine_up -H "$ENGINE_HOST" || launch_private_engine 9>&-
  ) 9>"$ENGINE_DATA/start.lock"
}

launch_private_engine() {
  say "Starting a private Docker engine at $ENGINE_HOST (npm run engine:stop stops it)"
  stop_private_engine
  mkdir -p "$ENGINE_RUN"
  write_engine_config
  setsid dockerd --config-file "$ENGINE_DATA/daemon.json" --host "$ENGINE_HOST" \
    --data-root "$ENGINE_DATA/root" --exec-root "$ENGINE_RUN/exec" --pidfile "$ENGINE_RUN/docker.pid" \
    --containerd-namespace fumehood --containerd-plugins-namespace fumehood-plugins \
    </dev/null >"$ENGINE_DATA/dockerd.log" 2>&1 &
  wait_until 90 is_engine_up -H "$ENGINE_HOST" ||
    die "the private engine did not start. The end of $ENGINE_DATA/dockerd.log:" \
      "$(tail -n 15 "$ENGINE_DATA/dockerd.log")"
}

# The engine gets no bridge and no firewall rules, so that the host's network stays as it is. docs/hosts.md explains
# runsc's flag.
write_engine_config() {
  local runtimes=""
  [ ! -x "$RUNSC" ] ||
    runtimes="\"runsc\": { \"path\": \"$RUNSC\", \"runtimeArgs\": [\"--network=none\"] }"
  cat >"$ENGINE_DATA/daemon.json.$$" <<JSON
{ "bridge": "none", "iptables": false, "ip6tables": false, "ip-forward": false, "ip-masq": false,
  "runtimes": { $runtimes } }
JSON
  mv "$ENGINE_DATA/daemon.json.$$" "$ENGINE_DATA/daemon.json"
}

# Prints the path that the engine has registered for runsc, or nothing if it has none.
registered_runsc() {
  docker info --format '{{range $name, $runtime := .Runtimes}}{{if eq $name "runsc"}}{{$runtime.Path}}{{end}}{{end}}' 2>/dev/null
}
engine_has_our_runsc() { [ "$(registered_runsc)" = "$RUNSC" ]; }

# Fetches Debian 13's build whatever the host runs. It is a single static file, and Debian 12's is too old to run the
# `ls` in Fumehood's images.
fetch_runsc() {
  say "Fetching Debian 13's runsc"
  docker run --rm --network host $(proxy_flags --env) "${FUMEHOOD_DEBIAN_IMAGE:-debian:13-slim}" sh -c \
    'cd /tmp && { apt-get -qq update && apt-get -qq download runsc && dpkg-deb -x runsc_*.deb .; } >&2 && cat usr/bin/runsc' \
    >"$RUNSC.$$" || { rm "$RUNSC.$$"; die "could not fetch Debian's runsc package."; }
  chmod 755 "$RUNSC.$$"
  mv "$RUNSC.$$" "$RUNSC"
}

# Adds gVisor to the private engine. Any other engine is left unchanged, and must have it already. Call
# ensure_debian_base first.
ensure_runsc() {
  if [ "${DOCKER_HOST:-}" != "$ENGINE_HOST" ]; then
    [ -n "$(registered_runsc)" ] || die "this Docker engine has no runtime named runsc. docs/hosts.md says how to add it."
    return
  fi
  [ -x "$RUNSC" ] || fetch_runsc
  engine_has_our_runsc && return
  say "Registering runsc with the private engine"
  write_engine_config
  local pid
  pid="$(cat "$ENGINE_RUN/docker.pid")" && is_engine_process "$pid" || die "$ENGINE_RUN/docker.pid does not name the engine."
  # dockerd reloads its runtimes on SIGHUP, which leaves running containers alone.
  kill -HUP "$pid"
  wait_until 30 engine_has_our_runsc ||
    die "the private engine did not take up runsc. The end of $ENGINE_DATA/dockerd.log:" \
      "$(tail -n 5 "$ENGINE_DATA/dockerd.log")"
}

# A pid file can outlive its process, so a pid counts only if its command line names the private engine's folder.
is_engine_process() { grep -qsF "$ENGINE_RUN" "/proc/$1/cmdline"; }
has_engine_process_ended() { ! is_engine_process "$1"; }

# Stops the engine, and clears what a killed one leaves behind: its containerd, mounts, pid files and sockets.
stop_private_engine() {
  local file
  local pid
  local mount
  for file in "$ENGINE_RUN/docker.pid" "$ENGINE_RUN/exec/containerd/containerd.pid"; do
    pid="$(cat "$file" 2>/dev/null)" && is_engine_process "$pid" || continue
    kill "$pid"
    wait_until 30 has_engine_process_ended "$pid" || kill -9 "$pid"
  done
  [ -r /proc/mounts ] || return 0
  cut -d ' ' -f 2 /proc/mounts | sort -r | while read -r mount; do
    case "$mount" in "$ENGINE_RUN"/* | "$ENGINE_DATA"/*) umount -l "$mount" || true ;; esac
  done
  rm -rf "$ENGINE_RUN"
}
