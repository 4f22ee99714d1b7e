# Three servers at all times, with a place for a fourth while one is replaced.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: base
spec:
  replicas: 3
  limits: {nodes: "4"}
  template:
    spec:
      nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [cx33]}
