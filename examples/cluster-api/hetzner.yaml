# For the management cluster: two blueprints for the Cluster clusters/production. Sizes and prices follow from the types.
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: workers, namespace: clusters}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudMachineTemplate
metadata: {name: small, namespace: clusters}
spec:
  template:
    spec: {type: cx23, imageName: kubernetes-v1.34.3}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: small
  namespace: clusters
  labels: {node.cluster.x-k8s.io/karpenter-member: ""}
spec:
  clusterName: production
  replicas: 0
  selector:
    matchLabels: {cluster.x-k8s.io/deployment-name: small}
  template:
    metadata:
      labels: {cluster.x-k8s.io/deployment-name: small}
    spec:
      clusterName: production
      version: v1.34.3
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: HCloudMachineTemplate, name: small}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudMachineTemplate
metadata: {name: large, namespace: clusters}
spec:
  template:
    spec: {type: cx43, imageName: kubernetes-v1.34.3}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: large
  namespace: clusters
  labels: {node.cluster.x-k8s.io/karpenter-member: ""}
spec:
  clusterName: production
  replicas: 0
  selector:
    matchLabels: {cluster.x-k8s.io/deployment-name: large}
  template:
    metadata:
      labels: {cluster.x-k8s.io/deployment-name: large}
    spec:
      clusterName: production
      version: v1.34.3
      # Without this, each of the Cluster's failure domains is a zone to choose from.
      failureDomain: nbg1
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: HCloudMachineTemplate, name: large}
