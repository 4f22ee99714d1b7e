# Has an image of yours scale the Deployment `web`. The image gets `config` as variables.
apiVersion: custompodautoscaler.com/v1
kind: CustomPodAutoscaler
metadata: {name: queue-scaler}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  config:
    - {name: interval, value: "10000"}
    - {name: maxReplicas, value: "20"}
  template:
    spec:
      containers:
        - name: autoscaler
          image: registry.example/queue-scaler:1.0.0
          resources:
            requests: {cpu: 10m, memory: 64Mi}
