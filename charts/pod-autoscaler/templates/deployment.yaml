apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "autoscaler.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "autoscaler.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "autoscaler.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "autoscaler.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "autoscaler.name" . | quote }}
      # A Service called "metrics" would set METRICS_PORT.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: operator
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - {name: WATCH_NAMESPACE, value: {{ eq .Values.mode "cluster" | ternary "" .Release.Namespace | quote }}}
            - {name: LEADER_ELECTION_NAMESPACE, value: {{ quote .Release.Namespace }}}
            - {name: LOG_LEVEL, value: {{ .Values.logLevel }}}
          ports:
            - {name: http-metrics, containerPort: 8000}
            - {name: http-health, containerPort: 8081}
          livenessProbe: {httpGet: {path: /healthz, port: http-health}, periodSeconds: 30}
          readinessProbe: {httpGet: {path: /readyz, port: http-health}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
