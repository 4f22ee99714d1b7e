# Helm values that turn on every optional feature. Keep those that you want.
featureGates:
  NodeRepair: true
  StaticCapacity: true
  NodeOverlay: true
  CapacityBuffer: true

clusterLimits:
  servers: 20
  monthlyCost: 250

# The same as in your kube-scheduler's configuration.
schedulerConfig:
  podTopologySpread:
    defaultConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}

surge:
  enabled: true

env:
  # Repair a node after 10 minutes in place of 5.
  - {name: TIMINGS, value: repair=10m}
