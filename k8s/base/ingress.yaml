# Set the host to that of public-url. Any replica serves any link, so no affinity is needed.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: handback-hub
  annotations:
    # A viewer's WebSocket lasts as long as its handoff, which is up to an hour.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    haproxy.org/timeout-tunnel: 3600s
spec:
  tls:
    - hosts: [handback.example.com]
      secretName: handback-tls
  rules:
    - host: handback.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: handback-hub
                port: { name: http }
