# For a management cluster that is another cluster: an account with what the operator needs there.
apiVersion: v1
kind: ServiceAccount
metadata: {name: karpenter, namespace: clusters}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter, namespace: clusters}
rules:
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters, machinedeployments], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, create, patch, delete]}
  - {apiGroups: [bootstrap.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [list, create]}
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: ["*"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter, namespace: clusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter}
subjects: [{kind: ServiceAccount, name: karpenter, namespace: clusters}]
