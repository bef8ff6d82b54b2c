# Egress is left open: the addresses of the API server and of the channels differ between clusters.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: handback-hub
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: handback-hub
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 9224 }]
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports: [{ port: 9225 }]
