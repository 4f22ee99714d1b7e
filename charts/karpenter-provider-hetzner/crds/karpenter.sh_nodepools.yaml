---
# Generated from the Rust types by `cargo xtask codegen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodePool
    plural: nodepools
    singular: nodepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.nodeClassRef.name
      name: NodeClass
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    - jsonPath: .status.resources.cpu
      name: CPU
      priority: 1
      type: string
    - jsonPath: .status.resources.memory
      name: Memory
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A kind of node that may be bought for pending pods, with limits on its number
          and its removal.
        properties:
          spec:
            description: Which nodes the pool may have, how many, and when they may go.
            properties:
              disruption:
                default:
                  consolidateAfter: 0s
                description: When the pool's nodes may be removed or replaced voluntarily.
                properties:
                  budgets:
                    default:
                    - nodes: 10%
                    description: >-
                      Limits on how many nodes are disrupted at once. The strictest active one
                      applies.
                    items:
                      description: A limit on how many of a pool's nodes are disrupted at once.
                      properties:
                        duration:
                          description: How long the budget stays active each time, in hours and minutes.
                          pattern: ^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$
                          type: string
                        nodes:
                          default: 10%
                          description: A number of nodes, or a percentage of the pool's nodes, which is rounded up.
                          pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                          type: string
                        reasons:
                          description: >-
                            The causes of disruption that the budget limits. When left out, it limits all
                            of them.
                          items:
                            description: Why a node is disrupted voluntarily.
                            enum:
                            - Underutilized
                            - Empty
                            - Drifted
                            type: string
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: set
                        schedule:
                          description: "When the budget becomes active, in UTC: five cron fields, or a name such as `@daily`. When left out, it is always active."
                          pattern: >-
                            ^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|((.+)\s(.+)\s(.+)\s(.+)\s(.+))$
                          type: string
                      required:
                      - nodes
                      type: object
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: a budget needs both schedule and duration, or neither
                      rule: "!self.exists(budget, has(budget.schedule) != has(budget.duration))"
                  consolidateAfter:
                    description: >-
                      How long a node must go without a pod arriving or leaving before it may be
                      consolidated. `Never` turns consolidation off.
                    pattern: ^(([0-9]+(s|m|h))+|Never)$
                    type: string
                  consolidationPolicy:
                    default: WhenEmptyOrUnderutilized
                    description: "Which nodes may be consolidated: only empty ones (`WhenEmpty`), any whose pods can run for less (`WhenEmptyOrUnderutilized`), or those where the saving outweighs the disruption (`Balanced`)."
                    enum:
                    - WhenEmpty
                    - WhenEmptyOrUnderutilized
                    - Balanced
                    type: string
                required:
                - consolidateAfter
                type: object
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: >-
                  The most capacity that the pool's nodes may have together, by resource. `nodes`
                  limits their number.
                type: object
              replicas:
                description: "Makes the pool static: it asks for this many nodes, and none is bought for a pending pod."
                format: int64
                minimum: 0
                type: integer
              template:
                description: What each of the pool's claims is made from.
                properties:
                  metadata:
                    description: Labels and annotations for each claim and its node.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations that every node of the pool gets.
                        type: object
                        x-kubernetes-map-type: granular
                      labels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                          type: string
                        description: Labels that every node of the pool gets, and that pods can select.
                        maxProperties: 100
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-validations:
                        - message: >-
                            keys under karpenter.sh are reserved, apart from karpenter.sh/capacity-type;
                            use a domain of your own
                          rule: >-
                            self.all(key, !key.matches('^[^/]*karpenter[.]sh(/|$)') || key ==
                            'karpenter.sh/capacity-type' || key == 'karpenter.sh/nodepool')
                        - message: kubernetes.io/hostname is only known once a node exists; remove it
                          rule: self.all(key, key != 'kubernetes.io/hostname')
                        - message: karpenter.sh/nodepool is always the name of the pool; remove it
                          rule: self.all(key, key != 'karpenter.sh/nodepool')
                    type: object
                  spec:
                    description: The settings of each claim.
                    properties:
                      expireAfter:
                        default: 720h
                        description: >-
                          The age at which a node is drained and deleted, whatever the budgets say, or
                          `Never`.
                        pattern: ^(([0-9]+(s|m|h))+|Never)$
                        type: string
                      nodeClassRef:
                        description: >-
                          The node class that holds the cloud's own settings. Only its `name` can be
                          changed later.
                        properties:
                          group:
                            description: >-
                              The API group of the class, without a version, such as
                              `karpenter.hetzner.cloud`.
                            pattern: ^[^/]*$
                            type: string
                            x-kubernetes-validations:
                            - message: give the API group of the node class
                              rule: size(self) > 0
                          kind:
                            description: The kind of the class, such as `HCloudNodeClass`.
                            type: string
                            x-kubernetes-validations:
                            - message: give the kind of the node class
                              rule: size(self) > 0
                          name:
                            description: The name of the class.
                            type: string
                            x-kubernetes-validations:
                            - message: give the name of the node class
                              rule: size(self) > 0
                        required:
                        - group
                        - kind
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: a pool cannot move to another class group; create a new pool
                          rule: oldSelf.group == self.group
                        - message: a pool cannot move to another class kind; create a new pool
                          rule: oldSelf.kind == self.kind
                      requirements:
                        description: >-
                          What the labels of a node must satisfy, such as its instance type, architecture
                          or zone. Pods narrow this further.
                        items:
                          description: Limits the values that one label of a node may have.
                          properties:
                            key:
                              description: The key of the label.
                              maxLength: 316
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  keys under karpenter.sh are reserved, apart from karpenter.sh/capacity-type;
                                  use a domain of your own
                                rule: "!self.matches('^[^/]*karpenter[.]sh(/|$)') || self == 'karpenter.sh/capacity-type' || self == 'karpenter.sh/nodepool'"
                              - message: kubernetes.io/hostname is only known once a node exists; remove it
                                rule: self != 'kubernetes.io/hostname'
                              - message: karpenter.sh/nodepool is always the name of the pool; remove it
                                rule: self != 'karpenter.sh/nodepool'
                            minValues:
                              description: >-
                                How many different values of this label the instance types left to a claim must
                                offer.
                              maximum: 50
                              minimum: 1
                              type: integer
                            operator:
                              description: How the label is compared with `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              - Gte
                              - Lte
                              type: string
                            values:
                              description: >-
                                A set for `In` and `NotIn`; one integer for `Gt`, `Lt`, `Gte` and `Lte`;
                                otherwise nothing.
                              items:
                                type: string
                              maxLength: 63
                              pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: the operator In needs at least one value
                          rule: self.all(r, r.operator != 'In' || (has(r.values) && size(r.values) > 0))
                        - message: >-
                            the operators Gt, Lt, Gte and Lte need exactly one value, an integer of 0 or
                            more
                          rule: >-
                            self.all(r, !(r.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || (has(r.values) &&
                            size(r.values) == 1 && int(r.values[0]) >= 0))
                        - message: minValues is above the number of values given to In; lower it or add values
                          rule: >-
                            self.all(r, r.operator != 'In' || !has(r.minValues) || (has(r.values) &&
                            r.minValues <= size(r.values)))
                      startupTaints:
                        description: >-
                          Taints that a node starts with and that something else, such as a network
                          agent, removes. Pods need not tolerate them.
                        items:
                          description: Keeps pods off a node unless they tolerate it.
                          properties:
                            effect:
                              description: What happens to pods that do not tolerate the taint.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: The key that a toleration must match.
                              minLength: 1
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                            timeAdded:
                              description: When the taint was put on the node.
                              format: date-time
                              type: string
                            value:
                              description: The value that a toleration with the operator `Equal` must match.
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      taints:
                        description: Taints of every node. A node is bought only for pods that tolerate them.
                        items:
                          description: Keeps pods off a node unless they tolerate it.
                          properties:
                            effect:
                              description: What happens to pods that do not tolerate the taint.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: The key that a toleration must match.
                              minLength: 1
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                            timeAdded:
                              description: When the taint was put on the node.
                              format: date-time
                              type: string
                            value:
                              description: The value that a toleration with the operator `Equal` must match.
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      terminationGracePeriod:
                        description: >-
                          How long a drain may take before the remaining pods are deleted, even protected
                          ones. When left out, a drain waits as long as it must.
                        pattern: ^([0-9]+(s|m|h))+$
                        type: string
                    required:
                    - nodeClassRef
                    - requirements
                    type: object
                required:
                - spec
                type: object
              weight:
                description: >-
                  Pools are tried from the highest weight down, whatever their prices. One with
                  no weight comes last.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: replicas cannot be added to or removed from a pool; create a new pool
              rule: "has(oldSelf.replicas) ? has(self.replicas) : !has(self.replicas)"
            - message: a pool with replicas can limit nothing but nodes; remove the other limits
              rule: "!(has(self.replicas) && has(self.limits)) || size(self.limits) == ('nodes' in self.limits ? 1 : 0)"
            - message: a pool with replicas cannot have a weight; remove one of the two
              rule: "!(has(self.replicas) && has(self.weight))"
          status:
            description: What the pool has now, and whether it can be used.
            properties:
              conditions:
                description: >-
                  The health of the pool. It is `Ready` when `ValidationSucceeded` and
                  `NodeClassReady` hold.
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` took its present value.
                      format: date-time
                      type: string
                    message:
                      description: The cause of the status, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that was judged.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause of the status, as one CamelCase word.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeClassObservedGeneration:
                description: The generation of the node class to which `NodeRegistrationHealthy` refers.
                format: int64
                type: integer
              nodes:
                default: 0
                description: The number of the pool's nodes.
                format: int64
                type: integer
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The capacity of the pool's nodes together, without those being deleted.
                type: object
            type: object
        required:
        - spec
        title: NodePool
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.nodes
      status: {}
