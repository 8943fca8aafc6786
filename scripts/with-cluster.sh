#!/usr/bin/env bash
# Starts a Kubernetes cluster of one node, runs a command beside it, and then removes the cluster. Both are in network,
# mount and pid namespaces of their own, so the cluster's firewall rules and processes end with the command, and the
# command reaches Services and pods directly. It gets KUBECONFIG, and kubectl on its PATH.
. "$(dirname "$0")/setup/all.sh"
. scripts/cluster/set-up.sh

[ $# -gt 0 ] || die "give a command to run beside the cluster, such as: bash"
ensure_engine
ensure_dependencies
ensure_debian_base
ensure_node_base
ensure_cluster_parts

export TEST_CLUSTER_DIR="$CACHE_DIR/cluster"
exec 9>"$CACHE_DIR/cluster.lock"
flock --nonblock 9 || die "a test cluster is running already."

# The kernel removes only a cgroup that is empty.
remove_cluster() {
  rm -rf "$TEST_CLUSTER_DIR"
  find /sys/fs/cgroup -depth -type d -path '*/k8s.io*' -delete 2>/dev/null || true
}
remove_cluster
trap remove_cluster EXIT
mkdir -p "$TEST_CLUSTER_DIR"
PATH="$PATH:$CLUSTER_TOOLS/bin" unshare --net --mount --pid --fork --kill-child --mount-proc \
  bash scripts/cluster/start.sh "$@"
