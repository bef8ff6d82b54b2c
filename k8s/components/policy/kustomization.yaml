# Gives each sidecar, and the hub, the ConfigMap handback-policy as its --policy. List it after
# components/sidecar. To use your own file, add this to your kustomization:
#
#   configMapGenerator:
#     - { name: handback-policy, behavior: replace, files: [policy.yaml] }
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: handback-policy
    files: [policy.yaml]
    # With a fixed name, an edit reaches running pods, and restarts no agent.
    options: { disableNameSuffixHash: true }
patches:
  # The whole folder is mounted, since a subPath is never updated.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        template:
          spec:
            volumes:
              - { name: handback-policy, configMap: { name: handback-policy } }
            initContainers:
              - name: handback
                env:
                  - { name: HANDBACK_POLICY, value: /etc/handback/policy.yaml }
                volumeMounts:
                  - { name: handback-policy, mountPath: /etc/handback, readOnly: true }
    target:
      kind: Deployment|StatefulSet|Job
      labelSelector: handback/inject=true
  # That patch has put handback first, and it must stay last.
  - patch: |
      - op: move
        from: /spec/template/spec/initContainers/0
        path: /spec/template/spec/initContainers/-
    target:
      kind: Deployment|StatefulSet|Job
      labelSelector: handback/inject=true
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: handback-hub
      spec:
        template:
          spec:
            volumes:
              - { name: handback-policy, configMap: { name: handback-policy } }
            containers:
              - name: hub
                env:
                  - { name: HANDBACK_POLICY, value: /etc/handback/policy.yaml }
                volumeMounts:
                  - { name: handback-policy, mountPath: /etc/handback, readOnly: true }
    target:
      kind: Deployment
      name: handback-hub
