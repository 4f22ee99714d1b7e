# Required. Labels this cluster's servers, so no other cluster in the Hetzner project may have it.
# With Cluster API it is the name of the Cluster.
clusterName: ""

# hetzner, or cluster-api, which needs no token.
cloudProvider: hetzner

clusterAPI:
  # Required with it: where the Cluster is.
  namespace: ""
  # The Secret with the management cluster's kubeconfig, in the release's namespace. With no name,
  # the cluster manages itself, and the chart grants the rights to its Machines.
  kubeconfigSecretRef:
    name: ""
    key: value
  # Turn this off if the CRD of ClusterAPINodeClass is there already.
  installCRD: true

# Only report what would be done, with read-only rights, beside whatever runs the cluster now.
shadow: false

# One leads, and the others stand by.
replicas: 1

image:
  repository: karpenter-hetzner
  # Empty for the chart's appVersion.
  tag: ""
  # As in sha256:..., which then decides what is pulled.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

auth:
  # The Secret with the Hetzner API token, in the release's namespace.
  secretRef:
    name: hcloud-token
    key: token
  # As a file, a new token needs no restart. Otherwise it is passed in HCLOUD_TOKEN.
  mountAsFile: true

# Where node classes may name Secrets, beside the release's namespace.
secretNamespaces: []
# If not empty, the only Secrets that may be read in those namespaces and the release's.
secretNames: []

bootstrapTokens:
  # Lets the operator make a join token for each node. Needs Kubernetes 1.30.
  enabled: false

# Karpenter's gates, with its defaults.
featureGates:
  NodeRepair: false
  StaticCapacity: false
  NodeOverlay: false
  CapacityBuffer: false

# The most that all pools may have together. Empty for no limit.
clusterLimits:
  servers: ""
  # Without VAT, for a month of 744 hours.
  monthlyCost: ""

# kube-scheduler's own default spreads, as in {podTopologySpread: {defaultConstraints: [...]}}.
schedulerConfig: {}

surge:
  # Gives a Deployment that asks for it a Ready successor before its only pod is evicted. The
  # operator may then edit the labels, annotations and owners of pods. Needs Kubernetes 1.30.
  enabled: false

hcloud:
  # The deadline of one request.
  apiTimeout: 30s

orphanGC:
  enabled: true
  # At least 15m.
  gracePeriod: 30m

# How long busy nodes that another Karpenter launched are spared from consolidation.
takeoverGrace: 24h

# debug, info or error.
logLevel: info

# Any other setting, as a container's `env`. An entry replaces the chart's own of that name.
env: []
command: []
args: []

# The requests cover 200 nodes and 5,000 pods, and the limit ten times as many.
resources:
  requests:
    cpu: 25m
    memory: 64Mi
  # None for the CPU, as planning comes in bursts.
  limits:
    memory: 512Mi

# Keeps the operator off the nodes that it could delete, unless `nodeSelector` or the node affinity
# names karpenter.sh/nodepool.
avoidManagedNodes: true
# Adds the usual taints of control-plane nodes to `tolerations`.
tolerateControlPlane: true
nodeSelector: {}
# Without a podAntiAffinity here, replicas prefer different nodes.
affinity: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""

podAnnotations: {}
podLabels: {}

podDisruptionBudget:
  # Add either minAvailable or maxUnavailable, as a count. With neither, maxUnavailable is 1.
  enabled: false

serviceAccount:
  create: true
  # Empty for the Deployment's name.
  name: ""
  annotations: {}

nameOverride: ""
fullnameOverride: ""

metrics:
  port: 8080
healthProbe:
  port: 8081

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  additionalLabels: {}
prometheusRule:
  enabled: false
  additionalLabels: {}

# A ConfigMap for Grafana's sidecar to find.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
