# What the optional features need beside rbac.yaml. Keep the rules of those that you turn on.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karpenter-hetzner-features}
rules:
  # The gate NodeOverlay.
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays/status], verbs: [patch]}
  # The gate CapacityBuffer.
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list, watch]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
  # SCHEDULER_CONFIG.
  - {apiGroups: [""], resources: [services, replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  # SURGE, with the policy below.
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karpenter-hetzner-features}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-hetzner-features}
subjects: [{kind: ServiceAccount, name: karpenter-hetzner, namespace: kube-system}]
---
# Without this, the right to patch pods would let the operator run any image in them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: karpenter-hetzner-features}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:karpenter-hetzner'
  validations:
    - expression: object.spec == oldObject.spec
      message: the operator may not change the spec of a pod
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: karpenter-hetzner-features}
spec:
  policyName: karpenter-hetzner-features
  validationActions: [Deny]
