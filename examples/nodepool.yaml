# How servers are set up.
apiVersion: karpenter.hetzner.cloud/v1
kind: HCloudNodeClass
metadata:
  name: default
spec:
  locations: [fsn1, nbg1, hel1]
  networkID: 1 # your cluster's private network
  imageSelector:
    family: ubuntu
    version: "24.04"
  # Replace this with what makes a server join your cluster. To keep a join token out of the
  # class, put the text in a Secret and name it in userDataSecretRef.
  userData: |
    #cloud-config
    # Start the kubelet with --cloud-provider=external
    # and --register-with-taints=karpenter.sh/unregistered:NoExecute.
---
# Which servers may be bought, and how many.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef:
        group: karpenter.hetzner.cloud
        kind: HCloudNodeClass
        name: default
      requirements:
        # Add arm64 if all your images run on both.
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
  limits:
    cpu: "200"
  disruption:
    consolidateAfter: 0s
    budgets:
      - nodes: "5"
