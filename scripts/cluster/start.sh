#!/usr/bin/env bash
# Runs as PID 1 of the namespaces that with-cluster.sh makes. Each component's log is in TEST_CLUSTER_DIR.
. "$(dirname "$0")/../setup/all.sh"

DIR="$TEST_CLUSTER_DIR"
NODE_ADDRESS=10.200.0.1
CONTAINERD_SOCKET=/run/containerd/containerd.sock
export KUBECONFIG="$DIR/kubeconfig"

start() { "$@" </dev/null >"$DIR/$1.log" 2>&1 & }
quietly() { "$@" >/dev/null 2>&1; }
await() { wait_until 120 quietly "${@:2}" || die "$1 did not start. The end of its log:" "$(tail -n 15 "$DIR/$1.log")"; }

# The default route leads nowhere. It only gives packets for Services somewhere to be sent.
make_network() {
  ip link set lo up
  ip link add node type veth peer name nowhere
  ip address add "$NODE_ADDRESS/24" dev node
  ip link set node up
  ip link set nowhere up
  ip route add default dev node
  sysctl --quiet net.ipv4.ip_forward=1
}

make_mounts() {
  local folder
  local setting
  for folder in /run/containerd /run/netns /var/lib/cni /var/lib/kubelet /var/log/pods /var/log/containers; do
    mkdir -p "$folder" "$DIR/host$folder"
    mount --bind "$DIR/host$folder" "$folder"
  done
  # The kubelet would set these for the whole machine, so it is shown plain files that have its values already.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"$DIR/$(basename "${setting%=*}")"
    mount --bind "$DIR/$(basename "${setting%=*}")" "/proc/sys/${setting%=*}"
  done
  # Those files hide parts of /proc, and a worker on the host needs to see a whole one.
  mkdir "$DIR/proc"
  mount -t proc proc "$DIR/proc"
  mount --make-rshared /
}

start_control_plane() {
  local token
  token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
  echo "$token,admin,admin,system:masters" >"$DIR/tokens.csv"
  quietly openssl genrsa -out "$DIR/accounts.key" 2048
  start etcd --data-dir "$DIR/etcd" --unsafe-no-fsync
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$DIR/certs" --advertise-address "$NODE_ADDRESS" \
    --token-auth-file "$DIR/tokens.csv" --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/16 \
    --service-account-key-file "$DIR/accounts.key" --service-account-signing-key-file "$DIR/accounts.key" \
    --service-account-issuer https://kubernetes.default.svc --kubelet-preferred-address-types InternalIP
  await kube-apiserver test -s "$DIR/certs/apiserver.crt"
  quietly kubectl config set-cluster test --server "https://$NODE_ADDRESS:6443" --certificate-authority "$DIR/certs/apiserver.crt"
  quietly kubectl config set-credentials admin --token "$token"
  quietly kubectl config set-context test --cluster test --user admin
  quietly kubectl config use-context test
  await kube-apiserver kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false
  start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false
}

# Usage: import_image NAME_IN_DOCKER NAME_IN_THE_CLUSTER
import_image() {
  local name
  name="$(docker save "$1" | ctr --namespace k8s.io images import - | sed -n 's/^unpacking \(\S*\) .*/\1/p')"
  quietly ctr --namespace k8s.io images tag --force "$name" "$2"
}

# The images get the names that the chart asks for by default.
start_runtime() {
  sed "s#@DIR@#$DIR#" scripts/cluster/containerd.toml >"$DIR/containerd.toml"
  install -D scripts/cluster/network.conflist "$DIR/cni/10-test.conflist"
  start containerd --config "$DIR/containerd.toml"
  await containerd ctr --address "$CONTAINERD_SOCKET" version
  import_image "${TEST_PAUSE_IMAGE:-registry.k8s.io/pause:3.10}" registry.k8s.io/pause:3.10
  import_image "${FUMEHOOD_REDIS_IMAGE:-redis:7.4-alpine}" docker.io/library/redis:7.4-alpine
  import_image "${TEST_GARAGE_IMAGE:-dxflrs/garage:v2.2.0}" docker.io/dxflrs/garage:v2.2.0
  import_image "$TEST_WORKER_IMAGE" "localhost/fumehood/worker:$(node -p 'require("./package.json").version')"
}

start_node() {
  start kubelet --config scripts/cluster/kubelet.yaml --kubeconfig "$KUBECONFIG" --cert-dir "$DIR/kubelet-certs" \
    --hostname-override node --node-ip "$NODE_ADDRESS"
  await kubelet kubectl wait --for condition=Ready node/node --timeout 5s
  # With these at 0, it leaves the machine's connection tracking alone.
  start kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override node --cluster-cidr 10.244.0.0/16 --iptables-min-sync-period 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  printf '.:53 {\n kubernetes cluster.local {\n  kubeconfig %s test\n }\n}\n' "$KUBECONFIG" >"$DIR/Corefile"
  start coredns -conf "$DIR/Corefile"
  kubectl apply --filename scripts/cluster/storage-class.yaml >/dev/null
}

say "Starting the cluster"
make_network
make_mounts
start_runtime &
runtime=$!
start_control_plane
wait "$runtime"
start_node
"$@"
