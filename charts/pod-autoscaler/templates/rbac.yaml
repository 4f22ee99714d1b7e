{{- $name := include "autoscaler.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "autoscaler.labels" . | nindent 4 }}
---
{{ include "autoscaler.boundRole" (list . (eq .Values.mode "cluster" | ternary "ClusterRole" "Role") (printf "%s-%s" $name .Release.Namespace)) }}
rules:
  - {apiGroups: [custompodautoscaler.com], resources: [custompodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [custompodautoscaler.com], resources: [custompodautoscalers/status], verbs: [patch]}
  # For owner references that block deletion.
  - {apiGroups: [custompodautoscaler.com], resources: [custompodautoscalers/finalizers], verbs: [update]}
  # Changing an object's owners can need the right to delete it.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # For a pause, which does only what the autoscaler's own account may.
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get, patch]}
  - {apiGroups: [authorization.k8s.io], resources: [localsubjectaccessreviews], verbs: [create]}
  # An autoscaler's Role. Kubernetes lets the operator grant only what it holds.
  - {apiGroups: [""], resources: [pods, replicationcontrollers, replicationcontrollers/scale], verbs: ["*"]}
  - {apiGroups: [apps], resources: [deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale], verbs: ["*"]}
  - {apiGroups: [metrics.k8s.io, custom.metrics.k8s.io, external.metrics.k8s.io], resources: ["*"], verbs: ["*"]}
  - {apiGroups: [argoproj.io], resources: [rollouts, rollouts/scale], verbs: ["*"]}
---
{{ include "autoscaler.boundRole" (list . "Role" (printf "%s-%s-lease" $name .Release.Namespace)) }}
rules:
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pod-autoscaler], verbs: [get, update]}
