# One replica that keeps serving while its node is replaced.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
  annotations:
    karpenter.hetzner.cloud/surge: "true"
spec:
  replicas: 1
  selector: {matchLabels: {app: wiki}}
  template:
    metadata: {labels: {app: wiki}}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources: {requests: {cpu: 250m, memory: 256Mi}}
---
# A drain by anyone else then waits, and does not take it down.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: wiki}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: wiki}}
