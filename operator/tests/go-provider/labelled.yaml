apiVersion: karpenter.hetzner.cloud/v1
kind: HCloudNodeClass
metadata:
  creationTimestamp: "2027-01-02T07:21:20Z"
  generation: 1
  name: labelled
  resourceVersion: "291"
  uid: 46ceb5be-afaa-4310-a8c5-b58e0942bf0e
spec:
  enablePublicIPv4: true
  enablePublicIPv6: false
  firewallIDs:
  - 987654
  imageSelector:
    family: ubuntu
    version: "24.04"
  labels:
    team: shop
  locations:
  - nbg1
  - fsn1
  networkID: 123456
  placementGroupStrategy: spread
  sshKeyIDs:
  - 42
  userData: |
    #cloud-config
    # v1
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
    karpenter.sh/nodepool-hash: "9314188350948416234"
    karpenter.sh/nodepool-hash-version: v3
  creationTimestamp: "2027-01-02T07:21:21Z"
  generation: 1
  name: labelled
  resourceVersion: "426"
  uid: c5065eff-c474-4cb3-8486-ded02cbc7e1f
spec:
  disruption:
    budgets:
    - nodes: 10%
    consolidateAfter: 30s
    consolidationPolicy: WhenEmpty
  limits:
    cpu: "100"
  template:
    metadata:
      labels:
        case: labelled
        example.com/tier: web
    spec:
      expireAfter: Never
      nodeClassRef:
        group: karpenter.hetzner.cloud
        kind: HCloudNodeClass
        name: labelled
      requirements:
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: karpenter.hetzner.cloud/server-family
        operator: In
        values:
        - cpx
      taints:
      - effect: NoSchedule
        key: case
        value: labelled
  weight: 10
status:
  conditions:
  - lastTransitionTime: "2027-01-02T07:21:21Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2027-01-02T07:21:21Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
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
    cpu: "1"
    ephemeral-storage: 40Gi
    memory: 2Gi
    nodes: "1"
    pods: "110"
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "9314188350948416234"
    karpenter.sh/nodepool-hash-version: v3
  creationTimestamp: "2027-01-02T07:21:23Z"
  finalizers:
  - karpenter.sh/termination
  generateName: labelled-
  generation: 1
  labels:
    case: labelled
    example.com/tier: web
    karpenter.hetzner.cloud/cpu-type: shared
    karpenter.hetzner.cloud/hcloudnodeclass: labelled
    karpenter.hetzner.cloud/server-family: cpx
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: labelled
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: cpx12
    topology.kubernetes.io/zone: fsn1
  name: labelled-5jgcb
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: labelled
    uid: c5065eff-c474-4cb3-8486-ded02cbc7e1f
  resourceVersion: "486"
  uid: c02a4332-f6b1-4ba7-8d1a-e52eec551ce5
spec:
  expireAfter: Never
  nodeClassRef:
    group: karpenter.hetzner.cloud
    kind: HCloudNodeClass
    name: labelled
  requirements:
  - key: karpenter.hetzner.cloud/server-family
    operator: In
    values:
    - cpx
  - key: example.com/tier
    operator: In
    values:
    - web
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - labelled
  - key: kubernetes.io/arch
    operator: In
    values:
    - amd64
  - key: karpenter.hetzner.cloud/hcloudnodeclass
    operator: In
    values:
    - labelled
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - cpx02
    - cpx12
    - cpx22
    - cpx32
    - cpx42
    - cpx52
    - cpx62
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: case
    operator: In
    values:
    - labelled
  resources:
    requests:
      cpu: 500m
      memory: 512Mi
      pods: "1"
  taints:
  - effect: NoSchedule
    key: case
    value: labelled
status:
  allocatable:
    cpu: 900m
    ephemeral-storage: 40Gi
    memory: 1948Mi
    pods: "110"
  capacity:
    cpu: "1"
    ephemeral-storage: 40Gi
    memory: 2Gi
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
    reason: Ready
    status: "True"
    type: Ready
  imageID: "2404"
  lastPodEventTime: "2027-01-02T07:21:52Z"
  nodeName: labelled-5jgcb
  providerID: hcloud://100000009
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "9314188350948416234"
    karpenter.sh/nodepool-hash-version: v3
    node.alpha.kubernetes.io/ttl: "0"
  creationTimestamp: "2027-01-02T07:21:43Z"
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/instance-type: cpx12
    beta.kubernetes.io/os: linux
    case: labelled
    example.com/tier: web
    failure-domain.beta.kubernetes.io/region: fsn1
    failure-domain.beta.kubernetes.io/zone: fsn1-dc14
    instance.hetzner.cloud/provided-by: cloud
    karpenter.hetzner.cloud/cpu-type: shared
    karpenter.hetzner.cloud/hcloudnodeclass: labelled
    karpenter.hetzner.cloud/server-family: cpx
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: labelled
    karpenter.sh/registered: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: labelled-5jgcb
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: cpx12
    topology.kubernetes.io/region: fsn1
    topology.kubernetes.io/zone: fsn1-dc14
  name: labelled-5jgcb
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: labelled-5jgcb
    uid: c02a4332-f6b1-4ba7-8d1a-e52eec551ce5
  resourceVersion: "458"
  uid: 1f5f9c55-1c75-4aa0-8172-06adf992eb83
spec:
  providerID: hcloud://100000009
  taints:
  - effect: NoSchedule
    key: case
    value: labelled
status:
  addresses:
  - address: labelled-5jgcb
    type: Hostname
  - address: 10.0.0.11
    type: InternalIP
  allocatable:
    cpu: 900m
    ephemeral-storage: 40Gi
    memory: 1948Mi
    pods: "110"
  capacity:
    cpu: "1"
    ephemeral-storage: 40Gi
    memory: 2Gi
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
    architecture: amd64
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: v1.34.3
    machineID: ""
    operatingSystem: linux
    osImage: ""
    systemUUID: ""
