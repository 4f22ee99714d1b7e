{{- $mountsToken := eq (include "hetzner.tokenSource" .) "file" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "hetzner.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
spec:
  replicas: {{ include "hetzner.text" .Values.replicas | atoi }}
  selector:
    matchLabels: {{- include "hetzner.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hetzner.podLabels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "hetzner.textMap" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "hetzner.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      # A Service called "metrics" would set METRICS_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: {{ include "hetzner.image" . | quote }}
          {{- with (.Values.image).pullPolicy }}
          imagePullPolicy: {{ quote . }}
          {{- end }}
          {{- with .Values.command }}
          command: {{ include "hetzner.textList" . }}
          {{- end }}
          {{- with .Values.args }}
          args: {{ include "hetzner.textList" . }}
          {{- end }}
          env: {{- include "hetzner.env" . | nindent 12 }}
          ports:
            - name: http-metrics
              containerPort: {{ include "hetzner.metricsPort" . | atoi }}
            - name: http-health
              containerPort: {{ include "hetzner.healthPort" . | atoi }}
          livenessProbe:
            httpGet: {path: /healthz, port: http-health}
            initialDelaySeconds: 30
            periodSeconds: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http-health}
            initialDelaySeconds: 5
            periodSeconds: 10
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- if $mountsToken }}
          volumeMounts:
            # With a subPath, the kubelet would never update the file.
            - name: hcloud-token
              mountPath: /var/run/secrets/hcloud
              readOnly: true
          {{- else if include "hetzner.managementSecret" . }}
          volumeMounts:
            - name: management-cluster
              mountPath: /var/run/secrets/cluster-api
              readOnly: true
          {{- end }}
      {{- if $mountsToken }}
      volumes:
        - name: hcloud-token
          secret:
            secretName: {{ include "hetzner.text" (.Values.auth.secretRef).name | quote }}
            items:
              - key: {{ include "hetzner.text" (.Values.auth.secretRef).key | quote }}
                path: token
      {{- else if include "hetzner.managementSecret" . }}
      volumes:
        - name: management-cluster
          secret:
            secretName: {{ include "hetzner.managementSecret" . | quote }}
            items:
              - key: {{ include "hetzner.text" .Values.clusterAPI.kubeconfigSecretRef.key | default "value" | quote }}
                path: kubeconfig
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "hetzner.text" .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- include "hetzner.textMap" . | nindent 8 }}
      {{- end }}
      affinity: {{- include "hetzner.affinity" . | nindent 8 }}
      {{- with include "hetzner.tolerations" . }}
      tolerations: {{- nindent 8 . }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
