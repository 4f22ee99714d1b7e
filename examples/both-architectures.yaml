# One class, which finds an image for each architecture, and a pool for each. Only pods that tolerate
# the taint run on Arm, so an image that was built for x86 alone never lands there.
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
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: amd64
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
  limits:
    cpu: "200"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: arm64
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [arm64]}
      taints:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
  limits:
    cpu: "200"
---
# Its image has both architectures, so it gets whichever is cheaper.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: anywhere
spec:
  replicas: 3
  selector:
    matchLabels: {app: anywhere}
  template:
    metadata:
      labels: {app: anywhere}
    spec:
      tolerations:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
      containers:
        - name: web
          image: nginx:1.29
          resources:
            requests: {cpu: 500m, memory: 512Mi}
