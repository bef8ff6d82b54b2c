# Sign-in on the hub, with the Secret handback-sign-in, which docs/teams.md describes. It goes with
# components/policy, for `people`, and components/store, through which replicas share their sessions.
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
                  - name: HANDBACK_OIDC_ISSUER
                    valueFrom:
                      secretKeyRef: { name: handback-sign-in, key: issuer }
                  - name: HANDBACK_OIDC_CLIENT_ID
                    valueFrom:
                      secretKeyRef: { name: handback-sign-in, key: client-id }
                  - name: HANDBACK_OIDC_CLIENT_SECRET
                    valueFrom:
                      secretKeyRef: { name: handback-sign-in, key: client-secret }
