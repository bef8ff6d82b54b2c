# Encrypts the step from the ingress controller to the hub, with the Ingress's own certificate. It
# stands apart because each controller has its own way to ask for that; add yours if it is missing.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: handback-hub
      spec:
        template:
          spec:
            volumes:
              - { name: tls, secret: { secretName: handback-tls } }
            containers:
              - name: hub
                env:
                  - { name: HANDBACK_TLS_CERT, value: /var/run/tls/tls.crt }
                  - { name: HANDBACK_TLS_KEY, value: /var/run/tls/tls.key }
                volumeMounts:
                  - { name: tls, mountPath: /var/run/tls, readOnly: true }
  - patch: |
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata:
        name: handback-hub
        annotations:
          nginx.ingress.kubernetes.io/backend-protocol: HTTPS
          haproxy.org/server-ssl: "true"
