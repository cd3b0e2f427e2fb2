apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /run/volume-plugins
# `kubectl logs` goes through the kubelet's own API, which only this cluster's network can reach.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}

# Containers get cgroups and limits; the tiers above them would only slow each pod down.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []

# The node is a guest on this machine, and has no DNS and no Services.
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
# Pods have no route to this address, so lookups fail at once. Without one, every pod gets a warning.
clusterDNS: [10.96.0.10]
# An image that was collected could never be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}

maxPods: 250
kubeAPIQPS: 1000
kubeAPIBurst: 2000
eventRecordQPS: 0
registryPullQPS: 0
# A crashing container would otherwise wait 10 s, then 20 s, and so on.
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 3s}
