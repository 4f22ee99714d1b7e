---
# Generated from the Rust types by `cargo xtask codegen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeoverlays.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeOverlay
    plural: nodeoverlays
    shortNames:
    - overlays
    singular: nodeoverlay
  scope: Cluster
  versions:
  - additionalPrinterColumns:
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Another price, or extended resources, for some of what the pools can buy. It
          needs the feature gate NodeOverlay.
        properties:
          spec:
            description: Which offerings are changed, and how.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: >-
                  Extended resources that such a node will report, for example through a device
                  plugin.
                type: object
                x-kubernetes-validations:
                - message: >-
                    cpu, memory, ephemeral-storage and pods follow from the server; list only
                    extended resources
                  rule: "!self.exists(name, name in ['cpu', 'memory', 'ephemeral-storage', 'pods'])"
              price:
                description: The price of an hour, in place of the cloud's.
                pattern: ^\d+(\.\d+)?$
                type: string
              priceAdjustment:
                description: "A change to the cloud's price, with its sign: an amount an hour such as `+0.01`, or a share such as `-20%`."
                pattern: ^(([+-]{1}(\d*\.?\d+))|(\+{1}\d*\.?\d+%)|(^(-\d{1,2}(\.\d+)?%)$)|(-100%))$
                type: string
              requirements:
                description: "What the labels of a node must satisfy: those of its server, its pool's name, and its pool's labels."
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
                - message: the operator NotIn needs at least one value
                  rule: self.all(r, r.operator != 'NotIn' || (has(r.values) && size(r.values) > 0))
              weight:
                description: >-
                  Where overlays set the same price or resource, the heaviest wins. One with no
                  weight comes last.
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
            required:
            - requirements
            type: object
            x-kubernetes-validations:
            - message: price and priceAdjustment exclude each other; remove one of the two
              rule: "!(has(self.price) && has(self.priceAdjustment))"
          status:
            description: Whether the overlay is applied.
            properties:
              conditions:
                description: It is `Ready`, and applied, when `ValidationSucceeded` holds.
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
            type: object
        required:
        - spec
        title: NodeOverlay
        type: object
    served: true
    storage: true
    subresources:
      status: {}
