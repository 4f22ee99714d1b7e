apiVersion: v2
name: pod-autoscaler
description: Runs CustomPodAutoscalers, and lends them no rights beyond their Role.
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [autoscaling, pods]
