{{- /* The rights that only some features need. */ -}}
{{- $acts := not .Values.shadow -}}
{{- $overlays := include "hetzner.hasGate" (list . "NodeOverlay") -}}
{{- $buffers := include "hetzner.hasGate" (list . "CapacityBuffer") -}}
{{- $spreads := include "hetzner.setting" (list . "scheduler-config" (.Values.schedulerConfig | default nil)) -}}
{{- $surge := include "hetzner.setting" (list . "surge" (.Values.surge).enabled) | regexMatch "^(?i)(true|t|yes|y|on|1)$" -}}
{{- $name := printf "%s-features" (include "hetzner.globalName" .) -}}
{{- if or $overlays $buffers $spreads $surge -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
rules:
  {{- if $overlays }}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays], verbs: [list, watch]}
  {{- if $acts }}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays/status], verbs: [patch]}
  {{- end }}
  {{- end }}
  {{- if $buffers }}
  {{- $verbs := ternary "[get]" "[list, watch]" $acts }}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list, watch]}
  {{- if $acts }}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}
  {{- end }}
  - {apiGroups: [""], resources: [podtemplates], verbs: {{ $verbs }}}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: {{ $verbs }}}
  {{- end }}
  {{- if $spreads }}
  - {apiGroups: [""], resources: [services, replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  {{- end }}
  {{- if $surge }}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  {{- if $acts }}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
{{ include "hetzner.subjects" . }}
{{- if and $surge $acts }}
---
# Without this, the right to patch pods would let the operator run any image in them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "hetzner.serviceAccountName" . }}'
  validations:
    - expression: object.spec == oldObject.spec
      message: the operator may not change the spec of a pod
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
{{- end }}
{{- end }}
