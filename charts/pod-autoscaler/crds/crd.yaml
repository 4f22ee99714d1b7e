# Generated from the Rust types by `cargo xtask codegen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: custompodautoscalers.custompodautoscaler.com
spec:
  group: custompodautoscaler.com
  names:
    kind: CustomPodAutoscaler
    plural: custompodautoscalers
    shortNames:
    - cpa
    singular: custompodautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scaleTargetRef.name
      name: Target
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Runs your own autoscaler in a Pod, with an account that may scale its target.
        properties:
          spec:
            description: An autoscaler's Pod, its settings and its target.
            properties:
              config:
                description: Variables for each container.
                items:
                  description: One variable.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    value:
                      description: Its value.
                      type: string
                  required:
                  - name
                  - value
                  type: object
                nullable: true
                type: array
              provisionPod:
                description: Whether to make the Pod. The default is true.
                nullable: true
                type: boolean
              provisionRole:
                description: Whether to make the Role. The default is true.
                nullable: true
                type: boolean
              provisionRoleBinding:
                description: Whether to make the RoleBinding. The default is true.
                nullable: true
                type: boolean
              provisionServiceAccount:
                description: Whether to make the ServiceAccount. The default is true.
                nullable: true
                type: boolean
              roleRequiresArgoRollouts:
                description: Whether the Role covers Argo Rollouts. The default is false.
                nullable: true
                type: boolean
              roleRequiresMetricsServer:
                description: Whether the Role covers the three metrics APIs. The default is false.
                nullable: true
                type: boolean
              scaleTargetRef:
                description: What is scaled, in the same namespace.
                properties:
                  apiVersion:
                    description: Such as `apps/v1`.
                    type: string
                  kind:
                    description: Such as `Deployment`.
                    type: string
                  name:
                    description: Its name.
                    type: string
                required:
                - kind
                - name
                type: object
              template:
                description: >-
                  The `metadata` and `spec` of the Pod. The API server checks them when the Pod
                  is made.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - scaleTargetRef
            - template
            type: object
          status:
            description: Whether the autoscaler runs.
            nullable: true
            properties:
              conditions:
                description: "`Ready`, and `Paused` while the target is held at a number of replicas."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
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
        title: CustomPodAutoscaler
        type: object
    served: true
    storage: true
    subresources:
      status: {}
