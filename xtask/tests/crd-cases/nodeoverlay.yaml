- within: [NodeOverlay.spec]
  checks:
    - {keyword: required, good: [{capacity: null, weight: null}], bad: [{requirements: null}]}
    - {field: weight, keyword: minimum, good: [1], bad: [0]}
    - {field: weight, keyword: maximum, good: [10000], bad: [10001]}
    - {field: price, keyword: pattern, good: ["0", "0.0473", "99999999999999999999"], bad: ["", ".5", "-1", "0,5", "1e3"]}
    - field: priceAdjustment
      keyword: pattern
      good: ["+0.5", "-.5", "+1000%", "-99.9%", "-100%"]
      bad: ["0.5", "10%", "-101%", "+", ""]
    - rule: exclude each other
      upstream: 5f47908dce03
      good: [{price: "1"}, {priceAdjustment: "+1"}]
      bad: [{price: "1", priceAdjustment: "+1"}]
    - field: capacity
      rule: only extended resources
      upstream: a8e051840355
      good: [{hugepages-2Mi: 1Gi}, {example.com/cpu: 1}]
      bad: [{cpu: 1}, {memory: 1Gi}, {ephemeral-storage: 1Gi}, {pods: 1}]
    - field: requirements
      rule: operator NotIn needs
      upstream: 297215f4ae19
      good: [[{key: a, operator: NotIn, values: [b]}]]
      bad: [[{key: a, operator: NotIn, values: []}], [{key: a, operator: NotIn}]]
    - {field: "requirements[].key", good: [karpenter.sh/nodepool]}
