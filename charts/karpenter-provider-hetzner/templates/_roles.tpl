{{- define "hetzner.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "hetzner.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{/* Takes the root, a purpose and a namespace. Writes a binding and its Role, up to the rules. */}}
{{- define "hetzner.boundRole" -}}
{{- $root := index . 0 -}}
{{- $name := printf "%s-%s" (include "hetzner.globalName" $root) (index . 1) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  namespace: {{ index . 2 | quote }}
  labels: {{- include "hetzner.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
{{ include "hetzner.subjects" $root }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ index . 2 | quote }}
  labels: {{- include "hetzner.labels" $root | nindent 4 }}
{{- end -}}
