{{- if (.Values.podDisruptionBudget).enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "hetzner.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
spec:
  {{- with include "hetzner.text" .Values.podDisruptionBudget.minAvailable }}
  minAvailable: {{ atoi . }}
  {{- else }}
  maxUnavailable: {{ include "hetzner.text" .Values.podDisruptionBudget.maxUnavailable | default "1" | atoi }}
  {{- end }}
  selector:
    matchLabels: {{- include "hetzner.selector" . | nindent 6 }}
{{- end }}
