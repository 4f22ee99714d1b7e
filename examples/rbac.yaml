# What the operator needs when it runs without the chart, which gives it the same.
apiVersion: v1
kind: ServiceAccount
metadata: {name: karpenter-hetzner, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karpenter-hetzner}
rules:
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch, patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/status, nodepools/status], verbs: [patch]}
  # For owner references that block deletion.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/finalizers, nodepools/finalizers], verbs: [update]}
  - {apiGroups: [karpenter.hetzner.cloud], resources: [hcloudnodeclasses], verbs: [list, watch, patch]}
  - {apiGroups: [karpenter.hetzner.cloud], resources: [hcloudnodeclasses/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  # For nominations.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  # To notice outdated CRDs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [hcloudnodeclasses.karpenter.hetzner.cloud, nodeclaims.karpenter.sh, nodepools.karpenter.sh]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karpenter-hetzner}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-hetzner}
subjects: [{kind: ServiceAccount, name: karpenter-hetzner, namespace: kube-system}]
---
# One of these for each namespace with a Secret that a node class names. In kube-system, list those
# Secrets under resourceNames.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter-hetzner, namespace: default}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter-hetzner, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-hetzner}
subjects: [{kind: ServiceAccount, name: karpenter-hetzner, namespace: kube-system}]
---
# For spec.bootstrap: the cluster's CA and address.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter-hetzner, namespace: kube-public}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info, kube-root-ca.crt], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter-hetzner, namespace: kube-public}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-hetzner}
subjects: [{kind: ServiceAccount, name: karpenter-hetzner, namespace: kube-system}]
---
# For leader election.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter-hetzner-lease, namespace: kube-system}
rules:
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [karpenter-leader-election], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter-hetzner-lease, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-hetzner-lease}
subjects: [{kind: ServiceAccount, name: karpenter-hetzner, namespace: kube-system}]
