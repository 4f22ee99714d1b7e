# Room for half as many storefront pods again, but for no more than 4 cores of them.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: rush, namespace: shop}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: storefront}
  percentage: 50
  limits: {cpu: "4"}
