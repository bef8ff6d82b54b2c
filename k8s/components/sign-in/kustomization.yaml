# Sign-in on the hub. It needs two things of yours, which docs/teams.md describes: the Secret
# handback-sign-in, and the ConfigMap handback-people with a policy.yaml. The replicas share their
# sessions through a PostgreSQL --store.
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
              - { name: people, configMap: { name: handback-people } }
            containers:
              - name: hub
                env:
                  - { name: HANDBACK_POLICY, value: /etc/handback/people/policy.yaml }
                  - name: HANDBACK_OIDC_ISSUER
                    valueFrom:
                      secretKeyRef: { name: handback-sign-in, key: issuer }
                  - name: HANDBACK_OIDC_CLIENT_ID
                    valueFrom:
                      secretKeyRef: { name: handback-sign-in, key: client-id }
                  - name: HANDBACK_OIDC_CLIENT_SECRET
                    valueFrom:
                      secretKeyRef: { name: handback-sign-in, key: client-secret }
                volumeMounts:
                  - { name: people, mountPath: /etc/handback/people, readOnly: true }
