- within: [NodePool.spec]
  checks:
    - {keyword: required, good: [{limits: null, weight: null, replicas: null}], bad: [{template: null}]}
    - {field: weight, keyword: minimum, good: [1], bad: [0]}
    - {field: weight, keyword: maximum, good: [100], bad: [101]}
    - {field: replicas, keyword: minimum, good: [0], bad: [-1]}
    # The scale subresource holds this and `status.nodes` to 32 bits.
    - {field: replicas, good: [2147483647], bad: [2147483648, 1.5]}
    - rule: cannot be added to or removed from
      upstream: ba3785a73a84
      from: {}
      good: [{weight: 5}]
      bad: [{replicas: 0}]
    - rule: cannot be added to or removed from
      upstream: ba3785a73a84
      from: {replicas: 1}
      good: [{replicas: 0}]
      bad: [{replicas: null}]
    - rule: can limit nothing but nodes
      upstream: deb2bd9cbcb7
      good: [{replicas: 1}, {replicas: 1, limits: {}}, {replicas: 1, limits: null}, {limits: {cpu: 8, nodes: 2}}]
      bad: [{replicas: 1, limits: {cpu: 8}}, {replicas: 0, limits: {cpu: 8, nodes: 2}}]
    - rule: cannot have a weight
      upstream: baf63be43890
      good: [{replicas: 1}, {weight: 1}]
      bad: [{replicas: 0, weight: 1}]
    - {field: template, keyword: required, good: [{metadata: null}], bad: [{spec: null}]}

- within: [NodePool.spec.template.spec]
  checks:
    - field: nodeClassRef
      rule: another class group
      upstream: 941736dc91ef
      from: {}
      good: [{name: other}]
      bad: [{group: example.com}]
    - field: nodeClassRef
      rule: another class kind
      upstream: 54871a1cded8
      from: {}
      good: [{name: other}]
      bad: [{kind: Other}]
    - field: requirements[].key
      rule: always the name of the pool
      upstream: 4a7937fb7ec2
      good: [nodepool, example.com/nodepool]
      bad: [karpenter.sh/nodepool]

- within: [NodePool.spec.template.metadata]
  checks:
    - good: [{labels: null, annotations: null}]
    - {field: labels, keyword: maxProperties, good: [100], bad: [101]}
    - {field: "labels{}", keyword: maxLength, good: [63], bad: [64]}
    - {field: "labels{}", keyword: pattern, good: ["", A_b.c-1], bad: [two words, -a, a/b]}
    - field: labels
      rule: keys under karpenter.sh
      upstream: 263336ecbdca
      good: [{karpenter.sh/capacity-type: a}, {karpenter.sh.example/a: a}, {a/karpenter.sh: a}, {/karpenter.sh: a}, {"": a}, {"karpenter.sh\n": a}]
      bad: [{karpenter.sh/registered: a}, {sub.karpenter.sh/a: a}, {notkarpenter.sh/a/b: a}, {karpenter.sh: a}, {"a\nkarpenter.sh": a}]
    - field: labels
      rule: always the name of the pool
      upstream: 3f7f93e45953
      good: [{nodepool: a}]
      bad: [{karpenter.sh/nodepool: a}]
    - field: labels
      rule: only known once a node exists
      upstream: 0ff8e93e21f3
      good: [{kubernetes.io/os: linux}]
      bad: [{kubernetes.io/hostname: a}]

- within: [NodePool.spec.disruption]
  checks:
    - keyword: default
      becomes: {consolidateAfter: 0s, consolidationPolicy: WhenEmptyOrUnderutilized, budgets: [{nodes: 10%}]}
      good: [{consolidateAfter: 1m}]
      bad: [Never]
    - {keyword: required, good: [{budgets: null, consolidationPolicy: null}], bad: [{consolidateAfter: null}]}
    - {field: consolidateAfter, keyword: pattern, good: [0s, 1h30m, Never, 99999999999999999999s], bad: ["", 1d, never]}
    - {field: consolidationPolicy, keyword: default, becomes: WhenEmptyOrUnderutilized, good: [WhenEmpty], bad: [""]}
    - field: consolidationPolicy
      keyword: enum
      good: [WhenEmpty, WhenEmptyOrUnderutilized, Balanced]
      bad: [WhenUnderutilized]
    - {field: budgets, keyword: default, becomes: [{nodes: 10%}], good: [[]], bad: [10%]}
    - {field: budgets, keyword: maxItems, good: [50], bad: [51]}
    - field: budgets
      rule: both schedule and duration
      upstream: a18a6e922e71
      good: [[{}, {schedule: "@daily", duration: 1h}]]
      bad: [[{schedule: "@daily"}], [{}, {duration: 1h}]]

- within: ["NodePool.spec.disruption.budgets[]"]
  checks:
    - {field: nodes, keyword: default, becomes: 10%, good: ["0"], bad: ["", 5]}
    - field: nodes
      keyword: pattern
      good: [0%, 99%, 100%, "5", "99999999999999999999999"]
      bad: [101%, "-1", 1.5%, "%"]
    # Repeats are refused, so no list can reach the limit.
    - {field: reasons, keyword: maxItems, good: [0, 1], bad: [51]}
    - {field: reasons, keyword: x-kubernetes-list-type, good: [[Empty, Drifted]], bad: [[Empty, Empty]]}
    - {field: "reasons[]", keyword: enum, good: [Underutilized, Empty, Drifted], bad: [Expired, empty]}
    # The pattern is loose: a name may be followed by anything, and any five words pass.
    - field: schedule
      keyword: pattern
      good: ["@annually", "@yearly", "@monthly", "@weekly", "@midnight", "@hourly", "@dailyish", 0 9 * * mon-fri, a b c d e f]
      bad: ["", "@reboot", daily, 0 9 * *]
    - field: duration
      keyword: pattern
      good: [8h, 90m, 1h30m, 1h30m0s, 8h0s, 99999999999999999999h]
      bad: [30s, 0s, 1h30s, 30m1h, Never]

- within: [NodePool.status]
  checks:
    - {field: nodes, keyword: default, becomes: 0, good: [3, 2147483647], bad: ["3"]}
    - {field: nodes, bad: [-1, 2147483648]}
    - good: [{resources: null, conditions: null, nodeClassObservedGeneration: null}]
