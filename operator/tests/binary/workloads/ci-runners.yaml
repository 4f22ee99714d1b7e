apiVersion: karpenter.hetzner.cloud/v1
kind: HCloudNodeClass
metadata: {name: default}
spec:
  locations: [fsn1, nbg1, hel1]
  imageSelector: {family: ubuntu, version: "24.04"}
  networkID: 1
  placementGroupStrategy: none
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
      - {key: topology.kubernetes.io/zone, operator: In, values: [fsn1, nbg1, hel1]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-metrics, namespace: default}
spec:
  selector: {matchLabels: {app: node-metrics}}
  template:
    metadata: {labels: {app: node-metrics}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 112m, memory: 200Mi}}}
      tolerations:
      - {operator: Exists}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: default}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 100m, memory: 128Mi}}}
      tolerations:
      - {operator: Exists}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: storage, namespace: default}
spec:
  selector: {matchLabels: {app: storage}}
  template:
    metadata: {labels: {app: storage}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 30m, memory: 64Mi}}}
      tolerations:
      - {operator: Exists}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: default}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 50m, memory: 96Mi}}}
      tolerations:
      - {operator: Exists}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: runner-0, namespace: default}
spec:
  replicas: 7
  selector: {matchLabels: {app: runner-0}}
  template:
    metadata: {labels: {app: runner-0}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 7000m, memory: 14336Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: runner-1, namespace: default}
spec:
  replicas: 8
  selector: {matchLabels: {app: runner-1}}
  template:
    metadata: {labels: {app: runner-1}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 3000m, memory: 6144Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: runner-2, namespace: default}
spec:
  replicas: 6
  selector: {matchLabels: {app: runner-2}}
  template:
    metadata: {labels: {app: runner-2}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 2000m, memory: 7168Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: runner-3, namespace: default}
spec:
  replicas: 10
  selector: {matchLabels: {app: runner-3}}
  template:
    metadata: {labels: {app: runner-3}}
    spec:
      containers:
      - {name: main, image: "pause:3.10", resources: {requests: {cpu: 4000m, memory: 8192Mi}}}
