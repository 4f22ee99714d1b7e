{{- define "autoscaler.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 63 | trimAll "-." -}}
{{- end -}}

{{- define "autoscaler.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "autoscaler.labels" -}}
{{ include "autoscaler.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end -}}

{{/* Takes the root, Role or ClusterRole, and a name. Writes a binding and that role, up to the rules. */}}
{{- define "autoscaler.boundRole" -}}
{{- $root := index . 0 -}}
{{- $kind := index . 1 -}}
{{- $metadata := dict "name" (index . 2) "labels" (include "autoscaler.labels" $root | fromYaml) -}}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" $root.Release.Namespace }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "autoscaler.name" $root | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
{{- end -}}
