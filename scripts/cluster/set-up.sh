# Fetches what the test cluster is made of, and builds the images that go into it.

. scripts/setup/helm.sh
. scripts/setup/worker-image.sh

CLUSTER_TOOLS="$CACHE_DIR/kubernetes"

ensure_cluster_parts() {
  [ "$(uname)" = Linux ] && can_install_packages && has_command micromamba ||
    die "the test cluster needs root on Debian or Ubuntu, and micromamba."
  has_command containerd || install_packages containerd
  has_command iptables || install_packages iptables
  has_command ip || install_packages iproute2
  [ -x /usr/lib/cni/ptp ] || install_packages containernetworking-plugins
  if [ ! -x "$CLUSTER_TOOLS/bin/garage" ]; then
    fetch_from_conda Kubernetes "$CLUSTER_TOOLS" kubernetes-{server,node,client}=1.34 etcd coredns garage=2.2
  fi
  ensure_helm
  ensure_redis_base
  ensure_base garage TEST_GARAGE_IMAGE dxflrs/garage:v2.2.0
  ensure_base pause TEST_PAUSE_IMAGE registry.k8s.io/pause:3.10
  ensure_worker_image
}
