# A pool that neither launches nor removes anything.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
  annotations:
    karpenter.hetzner.cloud/paused: network maintenance
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
      requirements: []
