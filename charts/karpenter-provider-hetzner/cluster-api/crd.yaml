# Generated from the Rust types by `cargo xtask codegen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterapinodeclasses.karpenter.cluster.x-k8s.io
spec:
  group: karpenter.cluster.x-k8s.io
  names:
    categories:
    - karpenter
    kind: ClusterAPINodeClass
    plural: clusterapinodeclasses
    shortNames:
    - capinc
    - capincs
    singular: clusterapinodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Which of Cluster API's MachineDeployments serve as blueprints for nodes. It
          needs CLOUD_PROVIDER=cluster-api.
        properties:
          spec:
            description: Which MachineDeployments the class uses.
            properties:
              scalableResourceSelector:
                description: >-
                  Narrows down the Cluster's MachineDeployments that have the label
                  `node.cluster.x-k8s.io/karpenter-member`.
                properties:
                  matchExpressions:
                    description: Rules that its labels must all meet.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          type: string
                        values:
                          description: Those of `In` or `NotIn`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that it must have.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: Whether the class can launch.
            properties:
              conditions:
                description: It is `Ready` when `ClusterReady` and `BlueprintsReady` hold.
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
        title: Definition
        type: object
    served: true
    storage: true
    subresources:
      status: {}
