# Agents for a k3s cluster. It needs the Helm value bootstrapTokens.enabled=true.
apiVersion: karpenter.hetzner.cloud/v1
kind: HCloudNodeClass
metadata:
  name: default
spec:
  locations: [fsn1, nbg1, hel1]
  networkID: 1 # your cluster's private network
  imageSelector: {family: ubuntu, version: "24.04"}
  bootstrap:
    distribution: k3s
    server: https://10.0.0.2:6443
    # Optional, and merged into the agent's config.yaml.
    extraConfig: |
      kubelet-arg: [container-log-max-size=20Mi]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
  limits:
    cpu: "200"
