- within: [CapacityBuffer.spec]
  checks:
    - {field: replicas, keyword: minimum, good: [0, 2147483647], bad: [-1]}
    - {field: percentage, keyword: minimum, good: [0, 1000], bad: [-1]}
    - {field: provisioningStrategy, keyword: default, becomes: buffer.x-k8s.io/active-capacity, good: [other], bad: [1]}
    - rule: needs a size
      upstream: 25d88f46ed0f
      with: {scalableRef: null, replicas: null, limits: null}
      good: [{podTemplateRef: {name: a}, replicas: 0}, {podTemplateRef: {name: a}, limits: {}}, {}]
      bad: [{podTemplateRef: {name: a}}]
    - rule: exclude each other
      upstream: 42bd51fe526b
      good: [{podTemplateRef: {name: a}, scalableRef: null}]
      bad: [{podTemplateRef: {name: a}}]
    - {field: scalableRef, keyword: required, good: [{apiGroup: null}], bad: [{kind: null}, {name: null}]}
    - {field: scalableRef.kind, keyword: minLength, good: [1], bad: [0]}
    - {field: scalableRef.name, keyword: minLength, good: [1], bad: [0]}

- within: [CapacityBuffer.spec.podTemplateRef, CapacityBuffer.status.podTemplateRef]
  checks:
    - {keyword: required, with: &template {scalableRef: null, podTemplateRef: {name: a}}, good: [{name: b}], bad: [{name: null}]}
    - {field: name, keyword: minLength, with: *template, good: [1], bad: [0]}
