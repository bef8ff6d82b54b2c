apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: browser
spec:
  podSelector:
    matchLabels:
      app: browser
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app: untrusted-agent
      ports: [{ port: 9223 }]
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: handback-hub
      ports: [{ port: 9226 }]
