---
# Generated from the Rust types by `cargo xtask codegen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  names:
    categories:
    - autoscaling
    kind: CapacityBuffer
    plural: capacitybuffers
    shortNames:
    - cb
    singular: capacitybuffer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: How the room is kept.
      jsonPath: .spec.provisioningStrategy
      name: Strategy
      type: string
    - description: The template that shapes the room.
      jsonPath: .status.podTemplateRef.name
      name: PodTemplate
      type: string
    - description: The pods that room is kept for.
      jsonPath: .status.replicas
      name: Replicas
      type: integer
    - description: Each condition.
      jsonPath: .status.conditions[*].type
      name: ConditionsType
      type: string
    - description: Whether each holds.
      jsonPath: .status.conditions[*].status
      name: ConditionsStatus
      type: string
    - description: Why.
      jsonPath: .status.conditions[*].reason
      name: ConditionsReason
      type: string
    - description: The time since it was created.
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          Room that is kept free for pods which do not exist yet. It needs the feature
          gate CapacityBuffer.
        properties:
          spec:
            description: The shape and the number of the pods that room is kept for.
            properties:
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: >-
                  The most that the pods may request together. With no other size, as many as fit
                  are kept.
                type: object
              percentage:
                description: The number of pods as a share of the replicas of `scalableRef`, rounded up.
                format: int32
                minimum: 0
                type: integer
              podTemplateRef:
                description: A PodTemplate in the buffer's namespace, which shapes the pods.
                properties:
                  name:
                    description: Its name.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                default: buffer.x-k8s.io/active-capacity
                description: How the room is kept. Only the default is supported.
                type: string
              replicas:
                description: The number of pods. With `percentage` too, the larger of the two counts.
                format: int32
                minimum: 0
                type: integer
              scalableRef:
                description: >-
                  A Deployment, StatefulSet or ReplicaSet in the buffer's namespace, whose
                  template shapes the pods.
                properties:
                  apiGroup:
                    description: Its API group, which is `apps`.
                    type: string
                  kind:
                    description: Its kind.
                    minLength: 1
                    type: string
                  name:
                    description: Its name.
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: a buffer with podTemplateRef needs a size; add replicas or limits
              rule: "!(has(self.podTemplateRef) && !has(self.replicas) && !has(self.limits))"
            - message: podTemplateRef and scalableRef exclude each other; remove one of the two
              rule: "!has(self.podTemplateRef) || !has(self.scalableRef)"
          status:
            description: How much room the buffer asks for, and whether it has that.
            properties:
              conditions:
                description: "`ReadyForProvisioning` holds when its pods are known, and `Provisioning` when all of them have room."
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
              podTemplateGeneration:
                description: Its generation.
                format: int64
                type: integer
              podTemplateRef:
                description: The PodTemplate that was read.
                properties:
                  name:
                    description: Its name.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                description: The strategy that applies.
                type: string
              replicas:
                description: The number of pods that room is kept for.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: CapacityBuffer
        type: object
    served: true
    storage: true
    subresources:
      status: {}
