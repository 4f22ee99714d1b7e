apiVersion: karpenter.hetzner.cloud/v1
kind: HCloudNodeClass
metadata:
  creationTimestamp: "2027-01-02T07:21:20Z"
  generation: 1
  name: minimal
  resourceVersion: "287"
  uid: 4c705504-0c3e-4433-897d-c1105ca7b1f1
spec:
  enablePublicIPv4: true
  enablePublicIPv6: true
  imageSelector:
    family: ubuntu
    version: "24.04"
  locations:
  - nbg1
  networkID: 123456
  placementGroupStrategy: spread
status:
  conditions:
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: NetworkReady
    status: "True"
    type: NetworkReady
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: ResourcesReady
    status: "True"
    type: ResourcesReady
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: UserDataReady
    status: "True"
    type: UserDataReady
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: ImagesReady
    status: "True"
    type: ImagesReady
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  resolvedImages:
  - architecture: x86
    imageID: 2404
  - architecture: arm
    imageID: 12404
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    karpenter.sh/nodepool-hash: "4990145905538190939"
    karpenter.sh/nodepool-hash-version: v3
  creationTimestamp: "2027-01-02T07:21:20Z"
  generation: 1
  name: minimal
  resourceVersion: "413"
  uid: 80224570-cb52-4a33-bce4-1428f6006f15
spec:
  disruption:
    budgets:
    - nodes: 10%
    consolidateAfter: 0s
    consolidationPolicy: WhenEmptyOrUnderutilized
  template:
    spec:
      expireAfter: 720h
      nodeClassRef:
        group: karpenter.hetzner.cloud
        kind: HCloudNodeClass
        name: minimal
      requirements: []
status:
  conditions:
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2027-01-02T07:21:44Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2027-01-02T07:21:20Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 1
  nodes: 1
  resources:
    cpu: "2"
    ephemeral-storage: 40Gi
    memory: 4Gi
    nodes: "1"
    pods: "110"
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "4990145905538190939"
    karpenter.sh/nodepool-hash-version: v3
  creationTimestamp: "2027-01-02T07:21:23Z"
  finalizers:
  - karpenter.sh/termination
  generateName: minimal-
  generation: 1
  labels:
    karpenter.hetzner.cloud/cpu-type: shared
    karpenter.hetzner.cloud/hcloudnodeclass: minimal
    karpenter.hetzner.cloud/server-family: cax
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: minimal
    kubernetes.io/arch: arm64
    node.kubernetes.io/instance-type: cax11
    topology.kubernetes.io/zone: nbg1
  name: minimal-t7tfm
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: minimal
    uid: 80224570-cb52-4a33-bce4-1428f6006f15
  resourceVersion: "477"
  uid: 97801b95-f146-4f7d-a1ac-24edf00c84b4
spec:
  expireAfter: 720h
  nodeClassRef:
    group: karpenter.hetzner.cloud
    kind: HCloudNodeClass
    name: minimal
  requirements:
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: karpenter.hetzner.cloud/hcloudnodeclass
    operator: In
    values:
    - minimal
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - cax11
    - cax21
    - cax31
    - cax41
    - ccx13
    - ccx23
    - ccx33
    - ccx43
    - ccx53
    - ccx63
    - cpx02
    - cpx12
    - cpx22
    - cpx32
    - cpx42
    - cpx52
    - cpx62
    - cx23
    - cx33
    - cx43
    - cx53
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - minimal
  resources:
    requests:
      cpu: 500m
      memory: 512Mi
      pods: "1"
status:
  allocatable:
    cpu: 1900m
    ephemeral-storage: 40Gi
    memory: 3996Mi
    pods: "110"
  capacity:
    cpu: "2"
    ephemeral-storage: 40Gi
    memory: 4Gi
    pods: "110"
  conditions:
  - lastTransitionTime: "2027-01-02T07:21:33Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2027-01-02T07:21:44Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2027-01-02T07:21:47Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2027-01-02T07:21:47Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2027-01-02T07:21:47Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: "12404"
  lastPodEventTime: "2027-01-02T07:21:52Z"
  nodeName: minimal-t7tfm
  providerID: hcloud://100000005
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "4990145905538190939"
    karpenter.sh/nodepool-hash-version: v3
    node.alpha.kubernetes.io/ttl: "0"
  creationTimestamp: "2027-01-02T07:21:43Z"
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: arm64
    beta.kubernetes.io/instance-type: cax11
    beta.kubernetes.io/os: linux
    failure-domain.beta.kubernetes.io/region: nbg1
    failure-domain.beta.kubernetes.io/zone: nbg1-dc3
    instance.hetzner.cloud/provided-by: cloud
    karpenter.hetzner.cloud/cpu-type: shared
    karpenter.hetzner.cloud/hcloudnodeclass: minimal
    karpenter.hetzner.cloud/server-family: cax
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: minimal
    karpenter.sh/registered: "true"
    kubernetes.io/arch: arm64
    kubernetes.io/hostname: minimal-t7tfm
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: cax11
    topology.kubernetes.io/region: nbg1
    topology.kubernetes.io/zone: nbg1-dc3
  name: minimal-t7tfm
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: minimal-t7tfm
    uid: 97801b95-f146-4f7d-a1ac-24edf00c84b4
  resourceVersion: "453"
  uid: 20778ebe-a993-4076-9ea8-aea2e99c4b87
spec:
  providerID: hcloud://100000005
status:
  addresses:
  - address: minimal-t7tfm
    type: Hostname
  - address: 10.0.0.7
    type: InternalIP
  allocatable:
    cpu: 1900m
    ephemeral-storage: 40Gi
    memory: 3996Mi
    pods: "110"
  capacity:
    cpu: "2"
    ephemeral-storage: 40Gi
    memory: 4Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: "2027-01-02T07:21:46Z"
    lastTransitionTime: "2027-01-02T07:21:46Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2027-01-02T07:21:46Z"
    lastTransitionTime: "2027-01-02T07:21:46Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2027-01-02T07:21:46Z"
    lastTransitionTime: "2027-01-02T07:21:46Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2027-01-02T07:21:46Z"
    lastTransitionTime: "2027-01-02T07:21:46Z"
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: arm64
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: v1.34.3
    machineID: ""
    operatingSystem: linux
    osImage: ""
    systemUUID: ""
