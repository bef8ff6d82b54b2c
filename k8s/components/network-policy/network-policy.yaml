apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: handback-sidecars
spec:
  podSelector:
    matchLabels:
      handback/sidecar: "true"
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: handback-hub
      # 9224 is for --allow-unencrypted-pods. The shipped sidecar keeps it on loopback.
      ports: [{ port: 9226 }, { port: 9224 }]
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports: [{ port: 9225 }]
