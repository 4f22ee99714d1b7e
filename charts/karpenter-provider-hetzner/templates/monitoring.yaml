{{- $name := include "hetzner.fullname" . -}}
{{- if (.Values.serviceMonitor).enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "hetzner.serviceName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
spec:
  selector: {{- include "hetzner.selector" . | nindent 4 }}
  ports:
    - name: http-metrics
      port: {{ include "hetzner.metricsPort" . | atoi }}
      targetPort: http-metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hetzner.labelsUnder" (list . .Values.serviceMonitor.additionalLabels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hetzner.selector" . | nindent 6 }}
  endpoints:
    - port: http-metrics
      path: /metrics
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hetzner.labelsUnder" (list . .Values.prometheusRule.additionalLabels) | nindent 4 }}
spec:
  groups: {{- (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups | required "monitoring/alerts.yaml has no groups" | toYaml | nindent 4 }}
{{- end }}
{{- if (.Values.grafanaDashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hetzner.labelsUnder" (list . .Values.grafanaDashboard.labels) | nindent 4 }}
data:
  karpenter-hetzner.json: {{ .Files.Get "monitoring/dashboard.json" | required "monitoring/dashboard.json is missing" | toJson }}
{{- end }}
