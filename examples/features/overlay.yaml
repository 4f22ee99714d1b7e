# A licence of 0.05 an hour for each server with shared cores.
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  name: licence
spec:
  requirements:
    - {key: karpenter.hetzner.cloud/cpu-type, operator: In, values: [shared]}
  priceAdjustment: "+0.05"
