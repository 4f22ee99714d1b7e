# Lets the operator give each node a short-lived join token. It can read no Secret with this.
# Without the policy, the Role would let it mint a token for any service account in kube-system.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: karpenter-hetzner-join-tokens}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, DELETE]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:karpenter-hetzner'
  variables:
    - name: secret
      expression: "request.operation == 'DELETE' ? oldObject : object"
    # system:bootstrappers:{kubeadm,k3s,rke2}:default-node-token in base64, as a policy sees a Secret's data.
    - name: nodeGroups
      expression: |
        [
          'c3lzdGVtOmJvb3RzdHJhcHBlcnM6a3ViZWFkbTpkZWZhdWx0LW5vZGUtdG9rZW4=',
          'c3lzdGVtOmJvb3RzdHJhcHBlcnM6azNzOmRlZmF1bHQtbm9kZS10b2tlbg==',
          'c3lzdGVtOmJvb3RzdHJhcHBlcnM6cmtlMjpkZWZhdWx0LW5vZGUtdG9rZW4=',
        ]
  validations:
    - expression: >-
        variables.secret.?type.orValue('') == 'bootstrap.kubernetes.io/token' &&
        variables.secret.metadata.name.startsWith('bootstrap-token-')
      message: the operator may create and delete only bootstrap tokens
      reason: Forbidden
    - expression: >-
        variables.secret.?data.?expiration.orValue('') != '' &&
        variables.secret.?data[?'auth-extra-groups'].orValue('') in variables.nodeGroups
      message: the operator's bootstrap tokens must expire, and be in the node group of kubeadm, k3s or RKE2
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: karpenter-hetzner-join-tokens}
spec:
  policyName: karpenter-hetzner-join-tokens
  validationActions: [Deny]
---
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
