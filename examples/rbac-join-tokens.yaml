# Lets the operator give each node a short-lived join token. It can read no Secret with this, but it
# can create and delete any in kube-system.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter-hetzner-join-tokens, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter-hetzner-join-tokens, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-hetzner-join-tokens}
subjects: [{kind: ServiceAccount, name: karpenter-hetzner, namespace: kube-system}]
