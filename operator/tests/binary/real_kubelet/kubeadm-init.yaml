# What `kubeadm init` would have stored in the cluster.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 10.0.0.5}
nodeRegistration: {name: control-plane, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The class must win over these.
maxPods: 7
kubeReserved: {cpu: 700m, memory: 700Mi}
evictionHard: {memory.available: 700Mi}
# The rest keeps it off the machine.
address: 127.0.0.1
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: [none]
failSwapOn: false
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
oomScoreAdj: 0
protectKernelDefaults: true
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
