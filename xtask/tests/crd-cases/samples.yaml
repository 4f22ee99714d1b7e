# `full` is what the cases start from, and spells out every default. The spec of `minimal` must be
# stored as `defaulted`, with nothing else added.
NodePool:
  full:
    spec:
      template:
        metadata: {labels: {team: shop}, annotations: {example.com/note: two words}}
        spec:
          nodeClassRef: &class {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
          requirements: &requirements [{key: team, operator: NotIn, values: ["1"], minValues: 1}]
          taints: &taints [{key: team, value: shop, effect: NoSchedule, timeAdded: "2026-01-02T03:04:05Z"}]
          startupTaints: *taints
          expireAfter: 168h
          terminationGracePeriod: 1h30m
      disruption:
        consolidateAfter: 5m
        consolidationPolicy: WhenEmpty
        budgets: [{nodes: "2", reasons: [Drifted], schedule: "@daily", duration: 8h}]
      limits: {nodes: "10"}
    status:
      resources: {cpu: "2"}
      nodes: 1
      nodeClassObservedGeneration: 1
      conditions: &conditions
        - type: Ready
          status: "True"
          reason: Ready
          message: fine
          lastTransitionTime: "2026-01-02T03:04:05Z"
          observedGeneration: 1
  minimal:
    template: {spec: {nodeClassRef: *class, requirements: []}}
  defaulted:
    template: {spec: {nodeClassRef: *class, requirements: [], expireAfter: 720h}}
    disruption: {consolidateAfter: 0s, consolidationPolicy: WhenEmptyOrUnderutilized, budgets: [{nodes: 10%}]}

NodeClaim:
  full:
    spec:
      nodeClassRef: *class
      requirements: *requirements
      resources: {requests: {cpu: 500m}}
      taints: *taints
      startupTaints: *taints
      expireAfter: 168h
      terminationGracePeriod: 1h30m0s
    status:
      nodeName: default-abcde
      providerID: hcloud://1
      imageID: "2"
      capacity: {memory: 4Gi}
      allocatable: {memory: 3500Mi}
      lastPodEventTime: "2026-01-02T03:04:05Z"
      conditions: *conditions
  minimal: {nodeClassRef: *class, requirements: []}
  defaulted: {nodeClassRef: *class, requirements: [], expireAfter: 720h}

NodeOverlay:
  full:
    spec:
      requirements: [{key: team, operator: NotIn, values: ["1"]}]
      capacity: {hugepages-2Mi: "1"}
      weight: 1
    status: {conditions: *conditions}
  minimal: {requirements: []}
  defaulted: {requirements: []}

CapacityBuffer:
  full:
    spec:
      scalableRef: {apiGroup: apps, kind: Deployment, name: web}
      replicas: 1
      percentage: 10
      limits: {cpu: "2"}
      provisioningStrategy: &strategy buffer.x-k8s.io/active-capacity
    status:
      podTemplateRef: {name: web}
      podTemplateGeneration: 1
      replicas: 1
      provisioningStrategy: *strategy
      conditions: *conditions
  minimal: {}
  defaulted: {provisioningStrategy: *strategy}

HCloudNodeClass:
  full:
    spec:
      locations: [hel1]
      networkID: 1
      imageSelector: {family: talos, version: v1.9, selector: {role: worker}}
      firewallIDs: [2]
      sshKeyIDs: [3]
      labels: {team: shop}
      placementGroupStrategy: spread
      enablePublicIPv4: false
      enablePublicIPv6: false
      userData: "#cloud-config\n"
      userDataSecretRef: {namespace: kube-system, name: worker, key: config}
      kubelet:
        systemReserved: {memory: 200Mi}
        kubeReserved: {cpu: 100m}
        evictionHard: {memory.available: 100Mi}
        maxPods: 110
      vmMemoryOverheadPercent: "7.5"
    status:
      resolvedImages: [{architecture: x86, imageID: 4}]
      conditions: *conditions
  minimal: {locations: [hel1], networkID: 1, imageSelector: {family: ubuntu}}
  defaulted:
    locations: [hel1]
    networkID: 1
    imageSelector: {family: ubuntu}
    placementGroupStrategy: spread
    enablePublicIPv4: true
    enablePublicIPv6: true
