# For the management cluster: two blueprints for the Cluster clusters/production.
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: workers, namespace: clusters}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: '{{ local_hostname }}'
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: small, namespace: clusters}
spec:
  template:
    spec:
      flavor: m1.small
      serverGroup:
        filter: {name: production-spread}
      image:
        filter: {name: kubernetes-v1.34.3}
      securityGroups:
        - filter: {name: production-workers}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: small
  namespace: clusters
  labels: {node.cluster.x-k8s.io/karpenter-member: ""}
  annotations:
    capacity.cluster-autoscaler.kubernetes.io/cpu: "2"
    capacity.cluster-autoscaler.kubernetes.io/memory: 4Gi
    capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk: 36Gi
    karpenter.hetzner.cloud/hourly-price: "0.03"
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
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: small}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: large, namespace: clusters}
spec:
  template:
    spec:
      flavorID: 5b2c1a7e-large
      rootVolume: {sizeGiB: 140}
      image:
        filter: {name: kubernetes-v1.34.3}
      securityGroups:
        - filter: {name: production-workers}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: large
  namespace: clusters
  labels: {node.cluster.x-k8s.io/karpenter-member: ""}
  annotations:
    capacity.cluster-autoscaler.kubernetes.io/cpu: "8"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk: 140Gi
    # Nodes are labelled with the name of their flavor, which the template does not give.
    capacity.cluster-autoscaler.kubernetes.io/labels: node.kubernetes.io/instance-type=m1.large
    karpenter.hetzner.cloud/hourly-price: "0.08"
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
      failureDomain: az-2
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: large}
