# A change to preview against cluster.snapshot: its pool may use only one location.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
      requirements:
        - {key: topology.kubernetes.io/region, operator: In, values: [nbg1]}
        - {key: karpenter.hetzner.cloud/server-family, operator: In, values: [cpx]}
