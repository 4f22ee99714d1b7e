{{/* Names and selectors are those of the Go provider's chart 3.x, as a selector cannot be changed. */}}
{{- define "hetzner.name" -}}
{{- include "hetzner.text" .Values.nameOverride | default .Chart.Name | trunc 63 | trimAll "-." -}}
{{- end -}}

{{- define "hetzner.fullname" -}}
{{- $name := include "hetzner.text" .Values.nameOverride | default .Chart.Name -}}
{{- $usual := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- include "hetzner.text" .Values.fullnameOverride | default $usual | trunc 63 | trimAll "-." -}}
{{- end -}}

{{/* For what may lie outside the release's namespace. These kinds allow 253 characters. */}}
{{- define "hetzner.globalName" -}}
{{- include "hetzner.fullname" . }}-{{ .Release.Namespace -}}
{{- end -}}

{{/* A Service's name has 63 characters at most. The hash keeps shortened ones apart. */}}
{{- define "hetzner.serviceName" -}}
{{- $name := include "hetzner.fullname" . -}}
{{- if gt (len $name) 55 -}}
{{- $name = printf "%s-%s" (trunc 46 $name | trimAll "-.") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name }}-metrics
{{- end -}}

{{- define "hetzner.serviceAccountName" -}}
{{- include "hetzner.text" (.Values.serviceAccount).name | default (include "hetzner.fullname" .) -}}
{{- end -}}

{{- define "hetzner.selector" -}}
app.kubernetes.io/name: {{ include "hetzner.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "hetzner.labels" -}}
{{ include "hetzner.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._" | quote }}
{{- end -}}

{{/* Takes the root and the user's labels, which win: Prometheus may select on any of them. */}}
{{- define "hetzner.labelsUnder" -}}
{{- $own := include "hetzner.labels" (first .) | fromYaml -}}
{{- include "hetzner.textMap" (last .) | fromYaml | mergeOverwrite $own | toYaml -}}
{{- end -}}

{{- define "hetzner.podLabels" -}}
{{- $all := include "hetzner.labelsUnder" (list . .Values.podLabels) | fromYaml -}}
{{- include "hetzner.selector" . | fromYaml | mergeOverwrite $all | toYaml -}}
{{- end -}}
