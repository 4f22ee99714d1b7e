# Status conditions, and the other places that hold a time.
- within: ["NodePool.status.conditions[]", "NodeClaim.status.conditions[]", "HCloudNodeClass.status.conditions[]",
           "NodeOverlay.status.conditions[]", "CapacityBuffer.status.conditions[]"]
  checks:
    - {field: type, keyword: maxLength, good: [316], bad: [317]}
    - {field: type, keyword: pattern, good: [example.com/Checked], bad: ["", Not Ready]}
    - {field: status, keyword: enum, good: ["True", "False", Unknown], bad: ["true", ""]}
    - {field: reason, keyword: maxLength, good: [1024], bad: [1025]}
    - {field: reason, keyword: pattern, good: [A, "A_b,c:1"], bad: [1st, Not found, "A:"]}
    - {field: message, keyword: maxLength, good: [0, 32768], bad: [32769]}
    - {field: observedGeneration, keyword: minimum, good: [0, 9223372036854775807], bad: [-1]}

- within: ["NodePool.status.conditions[]", "HCloudNodeClass.status.conditions[]",
           "NodeOverlay.status.conditions[]", "CapacityBuffer.status.conditions[]"]
  checks:
    - keyword: required
      good: [{observedGeneration: null}]
      bad: [{type: null}, {status: null}, {reason: null}, {message: null}, {lastTransitionTime: null}]
    - {field: reason, keyword: minLength, good: [1], bad: [0]}

- within: ["NodeClaim.status.conditions[]"]
  checks:
    - keyword: required
      good: [{reason: null, message: null}]
      bad: [{type: null}, {status: null}, {lastTransitionTime: null}]
    - {field: reason, good: [""]}

- within: [NodePool.status.conditions, NodeClaim.status.conditions, NodeOverlay.status.conditions, CapacityBuffer.status.conditions]
  checks:
    - keyword: x-kubernetes-list-type
      good:
        - - &first {type: A, status: "True", reason: A, message: "", lastTransitionTime: "2026-01-02T03:04:05Z"}
          - {type: B, status: "True", reason: A, message: "", lastTransitionTime: "2026-01-02T03:04:05Z"}
      bad: [[*first, *first]]

- within: [HCloudNodeClass.status.conditions]
  checks:
    - good: [[*first, *first]]

- within:
    - NodePool.spec.template.spec.taints[].timeAdded
    - NodePool.status.conditions[].lastTransitionTime
    - NodeClaim.spec.taints[].timeAdded
    - NodeClaim.status.conditions[].lastTransitionTime
    - NodeClaim.status.lastPodEventTime
    - HCloudNodeClass.status.conditions[].lastTransitionTime
  checks:
    - good: ["2026-01-02t03:04:05.123456789012z", "9999-12-31T23:59:59Z", "2026-01-02T03:04:05+99:99"]
      bad: [yesterday, "2026-01-02"]
