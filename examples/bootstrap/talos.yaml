# Workers for a Talos cluster. Set the Helm value secretNamespaces={default}, and store a worker's configuration:
#   kubectl create secret generic talos-worker --namespace default --from-file worker.yaml
apiVersion: karpenter.hetzner.cloud/v1
kind: HCloudNodeClass
metadata:
  name: default
spec:
  locations: [fsn1, nbg1, hel1]
  networkID: 1 # your cluster's private network
  imageSelector: {family: talos} # your newest snapshot with "talos" in its description
  bootstrap:
    distribution: talos
  userDataSecretRef: {namespace: default, name: talos-worker, key: worker.yaml}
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
