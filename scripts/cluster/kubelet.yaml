apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Only the tests share the cluster's network.
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
clusterDNS: [10.200.0.1]
clusterDomain: cluster.local
resolvConf: ""
# The kubelet makes no cgroups of its own on the machine.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
# No image could be pulled again, and the machine's disk is not the cluster's alone.
imageGCHighThresholdPercent: 100
evictionHard: { nodefs.available: 1Gi }
# A changed ConfigMap reaches its pods sooner.
syncFrequency: 5s
