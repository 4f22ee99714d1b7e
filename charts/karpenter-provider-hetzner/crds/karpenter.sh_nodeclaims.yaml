---
# Generated from the Rust types by `cargo xtask codegen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclaims.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeClaim
    plural: nodeclaims
    singular: nodeclaim
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.node\.kubernetes\.io/instance-type
      name: Type
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/capacity-type
      name: Capacity
      type: string
    - jsonPath: .metadata.labels.topology\.kubernetes\.io/zone
      name: Zone
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.imageID
      name: ImageID
      priority: 1
      type: string
    - jsonPath: .status.providerID
      name: ID
      priority: 1
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/nodepool
      name: NodePool
      priority: 1
      type: string
    - jsonPath: .spec.nodeClassRef.name
      name: NodeClass
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          The request for one node, and its record from launch to deletion. Deleting it
          drains the node and deletes the server.
        properties:
          spec:
            description: The node that is asked for. It cannot be changed.
            properties:
              expireAfter:
                default: 720h
                description: The age at which the claim is deleted, or `Never`.
                pattern: ^(([0-9]+(s|m|h))+|Never)$
                type: string
              nodeClassRef:
                description: The node class that holds the cloud's own settings.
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
              requirements:
                description: What the labels of the node must satisfy.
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
              resources:
                description: What the node must have room for.
                properties:
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: >-
                      The requests of the pods that the node is bought for, with those of its
                      DaemonSets.
                    type: object
                type: object
              startupTaints:
                description: >-
                  Taints that the node gets when it registers, and that must be gone before it
                  counts as initialised.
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
                description: Taints that the node gets when it registers.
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
                  How long the drain may take before the remaining pods are deleted, even
                  protected ones.
                pattern: ^([0-9]+(s|m|h))+$
                type: string
            required:
            - nodeClassRef
            - requirements
            type: object
            x-kubernetes-validations:
            - message: the spec of a claim cannot be changed; create a new claim
              rule: oldSelf == self
          status:
            description: What was launched for the claim, and how far it has come.
            properties:
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The part of `capacity` that is expected to be left for pods.
                type: object
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The resources that the node is expected to have.
                type: object
              conditions:
                description: >-
                  The progress of the claim. It is `Ready` when `Launched`, `Registered` and
                  `Initialized` hold.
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
                      pattern: ^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?|)$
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
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              imageID:
                description: The cloud's id of the image that the server was made from.
                type: string
              lastPodEventTime:
                description: >-
                  When a pod last arrived on the node or left it. `consolidateAfter` counts from
                  here.
                format: date-time
                type: string
              nodeName:
                description: The name of the Node, once it has registered.
                type: string
              providerID:
                description: The cloud's id of the server, equal to `spec.providerID` of the Node.
                type: string
            type: object
        required:
        - spec
        title: NodeClaim
        type: object
    served: true
    storage: true
    subresources:
      status: {}
