apiVersion: v1
kind: Service
metadata:
  name: handback-hub
spec:
  selector:
    app.kubernetes.io/name: handback-hub
  ports:
    - { name: http, port: 80, targetPort: http }
