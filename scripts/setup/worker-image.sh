# Builds the worker image from the checkout, and exports its name as TEST_WORKER_IMAGE. Docker's cache keeps a repeat short.

# Call ensure_debian_base and ensure_node_base first.
ensure_worker_image() {
  local flags=()
  local log
  export TEST_WORKER_IMAGE=localhost/fumehood/worker:test
  docker network inspect bridge >/dev/null 2>&1 || flags+=(--network host)
  [ -z "${FUMEHOOD_DEBIAN_IMAGE:-}" ] || flags+=(--build-arg "DEBIAN_IMAGE=$FUMEHOOD_DEBIAN_IMAGE")
  [ -z "${FUMEHOOD_NODE_IMAGE:-}" ] || flags+=(--build-arg "NODE_IMAGE=$FUMEHOOD_NODE_IMAGE")
  say "Building the worker image"
  log="$(docker build "${flags[@]}" $(proxy_flags --build-arg) --force-rm --file deploy/worker/Dockerfile \
    --tag "$TEST_WORKER_IMAGE" . 2>&1)" || die "could not build the worker image:" "$(tail -n 30 <<<"$log")"
}
