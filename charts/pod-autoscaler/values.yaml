# cluster serves every namespace. namespaced serves the release's, and has no right beyond it.
mode: cluster

# One leads, and the others stand by.
replicas: 1

image:
  repository: pod-autoscaler
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# debug, info or error.
logLevel: info

# The memory request covers 500 autoscalers.
resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 256Mi

nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
