apiVersion: karpenter.hetzner.cloud/v1
kind: HCloudNodeClass
metadata:
  creationTimestamp: "2027-01-02T07:21:20Z"
  generation: 1
  name: full
  resourceVersion: "294"
  uid: 10d9d388-b9b6-4912-9ecf-f95bdb83b916
spec:
  enablePublicIPv4: false
  enablePublicIPv6: true
  imageSelector:
    family: talos
    version: v1.9
  locations:
  - hel1
  - fsn1
  networkID: 123456
  placementGroupStrategy: none
  userDataSecretRef:
    key: userData
    name: worker-config
    namespace: kube-system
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
    imageID: 3001
  - architecture: arm
    imageID: 13001
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    karpenter.sh/nodepool-hash: "16002035867681208293"
    karpenter.sh/nodepool-hash-version: v3
  creationTimestamp: "2027-01-02T07:21:21Z"
  generation: 1
  name: full
  resourceVersion: "412"
  uid: 78860a75-4d6c-4635-8f9a-2535e9fea83d
spec:
  disruption:
    budgets:
    - nodes: 20%
    - duration: 8h
      nodes: "0"
      reasons:
      - Drifted
      schedule: 0 9 * * mon-fri
    consolidateAfter: 5m
    consolidationPolicy: WhenEmptyOrUnderutilized
  template:
    metadata:
      annotations:
        example.com/note: two words
        example.com/owner: data
      labels:
        case: full
    spec:
      expireAfter: 168h
      nodeClassRef:
        group: karpenter.hetzner.cloud
        kind: HCloudNodeClass
        name: full
      requirements:
      - key: kubernetes.io/arch
        operator: In
        values:
        - arm64
      - key: topology.kubernetes.io/zone
        operator: In
        values:
        - hel1
      startupTaints:
      - effect: NoExecute
        key: node.cilium.io/agent-not-ready
        value: "true"
      taints:
      - effect: NoSchedule
        key: case
        value: full
      - effect: PreferNoSchedule
        key: example.com/batch
      terminationGracePeriod: 1h30m
status:
  conditions:
  - lastTransitionTime: "2027-01-02T07:21:21Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T07:21:21Z"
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
  - lastTransitionTime: "2027-01-02T07:21:21Z"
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
    example.com/note: two words
    example.com/owner: data
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "16002035867681208293"
    karpenter.sh/nodepool-hash-version: v3
  creationTimestamp: "2027-01-02T07:21:23Z"
  finalizers:
  - karpenter.sh/termination
  generateName: full-
  generation: 1
  labels:
    case: full
    karpenter.hetzner.cloud/cpu-type: shared
    karpenter.hetzner.cloud/hcloudnodeclass: full
    karpenter.hetzner.cloud/server-family: cax
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: full
    kubernetes.io/arch: arm64
    node.kubernetes.io/instance-type: cax11
    topology.kubernetes.io/zone: hel1
  name: full-s45mg
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: full
    uid: 78860a75-4d6c-4635-8f9a-2535e9fea83d
  resourceVersion: "485"
  uid: da3a788c-3dd3-4f50-9224-c5149dffe183
spec:
  expireAfter: 168h
  nodeClassRef:
    group: karpenter.hetzner.cloud
    kind: HCloudNodeClass
    name: full
  requirements:
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - full
  - key: topology.kubernetes.io/zone
    operator: In
    values:
    - hel1
  - key: karpenter.hetzner.cloud/hcloudnodeclass
    operator: In
    values:
    - full
  - key: kubernetes.io/arch
    operator: In
    values:
    - arm64
  - key: case
    operator: In
    values:
    - full
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - cax11
    - cax21
    - cax31
    - cax41
  resources:
    requests:
      cpu: 500m
      memory: 512Mi
      pods: "1"
  startupTaints:
  - effect: NoExecute
    key: node.cilium.io/agent-not-ready
    value: "true"
  taints:
  - effect: NoSchedule
    key: case
    value: full
  - effect: PreferNoSchedule
    key: example.com/batch
  terminationGracePeriod: 1h30m0s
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
  - lastTransitionTime: "2027-01-02T07:21:51Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2027-01-02T07:21:51Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: "13001"
  lastPodEventTime: "2027-01-02T07:21:52Z"
  nodeName: full-s45mg
  providerID: hcloud://100000001
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    example.com/note: two words
    example.com/owner: data
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "16002035867681208293"
    karpenter.sh/nodepool-hash-version: v3
    node.alpha.kubernetes.io/ttl: "0"
  creationTimestamp: "2027-01-02T07:21:43Z"
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: arm64
    beta.kubernetes.io/instance-type: cax11
    beta.kubernetes.io/os: linux
    case: full
    failure-domain.beta.kubernetes.io/region: hel1
    failure-domain.beta.kubernetes.io/zone: hel1-dc2
    instance.hetzner.cloud/provided-by: cloud
    karpenter.hetzner.cloud/cpu-type: shared
    karpenter.hetzner.cloud/hcloudnodeclass: full
    karpenter.hetzner.cloud/server-family: cax
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: full
    karpenter.sh/registered: "true"
    kubernetes.io/arch: arm64
    kubernetes.io/hostname: full-s45mg
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: cax11
    topology.kubernetes.io/region: hel1
    topology.kubernetes.io/zone: hel1-dc2
  name: full-s45mg
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: full-s45mg
    uid: da3a788c-3dd3-4f50-9224-c5149dffe183
  resourceVersion: "465"
  uid: b0d6c62e-dfc7-4aa8-83e3-5ddd884ec5bd
spec:
  providerID: hcloud://100000001
  taints:
  - effect: NoSchedule
    key: case
    value: full
  - effect: PreferNoSchedule
    key: example.com/batch
status:
  addresses:
  - address: full-s45mg
    type: Hostname
  - address: 10.0.0.3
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
