- within: [NodeClaim.spec]
  checks:
    - rule: cannot be changed
      upstream: f4f4adcfb233
      from: {}
      good: [{}]
      bad:
        - {expireAfter: 10080m}
        - {taints: []}
        - {resources: {requests: {cpu: "1"}}}
        - {nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: other}}
    - {field: "requirements[].key", good: [karpenter.sh/nodepool]}
    - {field: resources, good: [null, {requests: null}]}

- within: [NodeClaim.status]
  checks:
    - good: [{nodeName: "", providerID: null, capacity: null, allocatable: {}, lastPodEventTime: null}]
