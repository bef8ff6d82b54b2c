apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: handback-hub
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: handback-hub
  podMetricsEndpoints:
    - port: handback-admin
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: handback-sidecars
spec:
  selector:
    matchLabels:
      handback/sidecar: "true"
  podMetricsEndpoints:
    - port: handback-admin
