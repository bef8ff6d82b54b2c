apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: handback-hub
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: handback-hub
