# An agent that needs more than full nodes have left.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: scanner}
spec:
  selector: {matchLabels: {app: scanner}}
  template:
    metadata: {labels: {app: scanner}}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources: {requests: {cpu: 500m, memory: 128Mi}}
