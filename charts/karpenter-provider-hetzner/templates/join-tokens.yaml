{{- if and (.Values.bootstrapTokens).enabled (not .Values.shadow) -}}
{{- $name := printf "%s-join-tokens" (include "hetzner.globalName" .) -}}
# Without this, the Role below would let the operator mint a token for any service account in kube-system.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, DELETE]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "hetzner.serviceAccountName" . }}'
  variables:
    - name: secret
      expression: "request.operation == 'DELETE' ? oldObject : object"
    # In base64, as a policy sees a Secret's data.
    - name: nodeGroups
      expression: |
        [
          '{{ b64enc "system:bootstrappers:kubeadm:default-node-token" }}',
          '{{ b64enc "system:bootstrappers:k3s:default-node-token" }}',
          '{{ b64enc "system:bootstrappers:rke2:default-node-token" }}',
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
metadata:
  name: {{ quote $name }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
---
{{ include "hetzner.boundRole" (list . "join-tokens" "kube-system") }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
{{- end }}
