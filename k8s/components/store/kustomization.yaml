# Gives the hub a PostgreSQL database, for logins and history. Sidecars get no credentials.
# docs/store.md says how to create the Secret handback-store, without which the hub does not start.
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
            containers:
              - name: hub
                env:
                  - name: HANDBACK_STORE
                    valueFrom:
                      secretKeyRef: { name: handback-store, key: url }
                  - name: HANDBACK_STORE_KEY
                    valueFrom:
                      secretKeyRef: { name: handback-store, key: key }
                  - name: HANDBACK_STORE_OLD_KEY
                    valueFrom:
                      secretKeyRef: { name: handback-store, key: old-key, optional: true }
