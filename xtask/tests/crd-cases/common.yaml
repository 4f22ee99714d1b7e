# What Karpenter's kinds have in common.
- within: [NodePool, NodeClaim, NodeOverlay, CapacityBuffer]
  checks:
    - {keyword: required, good: [{status: null}], bad: [{spec: null}]}

- within: [NodePool.spec.template.spec, NodeClaim.spec]
  checks:
    - keyword: required
      good: [{requirements: [], taints: null, startupTaints: null, terminationGracePeriod: null}]
      bad: [{nodeClassRef: null}, {requirements: null}]
    - {field: expireAfter, keyword: default, becomes: 720h, good: [Never], bad: [""]}
    - field: expireAfter
      keyword: pattern
      good: [0s, 43200m, 1h30m0s, 30s1h, Never, 2562048h, 99999999999999999999999999h]
      bad: [30d, 1.5h, 500ms, -1h, "720", never, 1hNever, "1h\n"]
    - field: terminationGracePeriod
      keyword: pattern
      good: [0s, 48h, 1m1m, 18446744073709551615s1s]
      bad: [Never, "", 1d, 1h30]

- within: [NodePool.spec.template.spec.nodeClassRef, NodeClaim.spec.nodeClassRef]
  checks:
    - {keyword: required, good: [{}], bad: [{group: null}, {kind: null}, {name: null}]}
    - {field: group, keyword: pattern, good: [example.com], bad: [example.com/v1]}
    - {field: group, rule: give the API group, upstream: 53f953b38dac, good: [x, " "], bad: [""]}
    - {field: kind, rule: give the kind, upstream: 53f953b38dac, good: [x], bad: [""]}
    - {field: name, rule: give the name, upstream: 53f953b38dac, good: [x], bad: [""]}

- within: [NodePool.spec.template.spec.requirements, NodeClaim.spec.requirements, NodeOverlay.spec.requirements]
  checks:
    - {keyword: maxItems, good: [100], bad: [101]}
    - rule: operator In needs at least one value
      upstream: a691217bec70
      good:
        - [{key: a, operator: In, values: [""]}]
        - [{key: a, operator: DoesNotExist}, {key: c, operator: Exists, values: null}]
      bad:
        - [{key: a, operator: In, values: []}]
        - [{key: a, operator: In}]
        - [{key: a, operator: Exists}, {key: b, operator: In, values: []}]
    - rule: exactly one value
      upstream: 66332da9e3c0
      good:
        - [{key: a, operator: Gt, values: ["0"]}, {key: a, operator: Lt, values: ["0"]}]
        - [{key: a, operator: Gte, values: ["+07"]}, {key: a, operator: Lte, values: ["9223372036854775807"]}]
        - [{key: a, operator: In, values: ["-1", b]}]
      bad:
        - [{key: a, operator: Gt, values: ["-1"]}]
        - [{key: a, operator: Lt, values: ["1", "2"]}]
        - [{key: a, operator: Gte, values: []}]
        - [{key: a, operator: Lte}]
        - [{key: a, operator: Gt, values: [many]}]
        - [{key: a, operator: Gt, values: ["1.5"]}]
        - [{key: a, operator: Gt, values: ["9223372036854775808"]}]

- within: [NodePool.spec.template.spec.requirements, NodeClaim.spec.requirements]
  checks:
    - good: [[{key: a, operator: NotIn}, {key: b, operator: NotIn, values: []}]]
    - rule: minValues is above
      upstream: 5d46cdd5a19a
      good:
        - [{key: a, operator: In, values: [b, c], minValues: 2}]
        - [{key: a, operator: In, values: [b, b], minValues: 2}]
        - [{key: a, operator: Exists, minValues: 5}, {key: b, operator: NotIn, values: [c], minValues: 5}]
      bad:
        - [{key: a, operator: In, values: [b, c], minValues: 3}]
        - [{key: a, operator: In, minValues: 1}]

- within: ["NodePool.spec.template.spec.requirements[]", "NodeClaim.spec.requirements[]"]
  checks:
    - good: [{values: null, minValues: null}]
    - {field: minValues, keyword: minimum, good: [1], bad: [0, -1]}
    - {field: minValues, keyword: maximum, good: [50], bad: [51]}

- within: ["NodePool.spec.template.spec.requirements[]", "NodeClaim.spec.requirements[]", "NodeOverlay.spec.requirements[]"]
  checks:
    - {keyword: required, good: [{operator: Exists, values: null}], bad: [{key: null}, {operator: null}]}
    - {field: key, keyword: maxLength, good: [316], bad: [317]}
    - {field: key, keyword: pattern, good: [a, example.com/A_b.c-1], bad: ["", a/b/c, /a, Example.com/a, a b, a-]}
    - field: key
      rule: keys under karpenter.sh
      upstream: d7ad786a0e3a
      good: [karpenter.sh/capacity-type, karpenter.hetzner.cloud/cpu-type, karpenter.sh.example/a, a/karpenter.sh, karpenterxsh/a]
      bad: [karpenter.sh/registered, sub.karpenter.sh/capacity-type, notkarpenter.sh/a, karpenter.sh, karpenter.sh/nodepools]
    - field: key
      rule: only known once a node exists
      upstream: d815b0a161c6
      good: [kubernetes.io/arch, hostname]
      bad: [kubernetes.io/hostname]
    - {field: operator, keyword: enum, good: [In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte, Lte], bad: [in, Equal, ""]}
    # The pattern and the length limit sit on the list, where the API server ignores them.
    - field: values
      good: [[not a label value], [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]]

- within:
    - NodePool.spec.template.spec.taints[]
    - NodePool.spec.template.spec.startupTaints[]
    - NodeClaim.spec.taints[]
    - NodeClaim.spec.startupTaints[]
  checks:
    - {keyword: required, good: [{value: null, timeAdded: null}], bad: [{key: null}, {effect: null}]}
    - {field: key, keyword: minLength, good: [1], bad: [0]}
    - {field: key, keyword: pattern, good: [node.cilium.io/agent-not-ready], bad: [a b, a/b/c]}
    - {field: value, keyword: pattern, good: ["true", example.com/a], bad: ["", a b]}
    - {field: effect, keyword: enum, good: [NoSchedule, PreferNoSchedule, NoExecute], bad: ["", noSchedule]}

- within:
    - NodePool.spec.limits{}
    - NodePool.status.resources{}
    - NodeClaim.spec.resources.requests{}
    - NodeClaim.status.capacity{}
    - NodeClaim.status.allocatable{}
    - NodeOverlay.spec.capacity{}
    - CapacityBuffer.spec.limits{}
  checks:
    - keyword: pattern
      good: ["0", 500m, 1.5Gi, "-1", "+.5k", "1e3", "1E1.5", 99999999999999999999999Ei]
      bad: ["", 1GB, 1K, 1 Gi, lots]
    - {good: [100, -1, 9223372036854775807], bad: [0.5, true]}
