# Adds handback to each Deployment, StatefulSet and Job that has the label handback/inject=true.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: Deployment|StatefulSet|Job
      labelSelector: handback/inject=true
  # Native sidecars stop from last to first, and the browser must outlive handback's drain.
  - patch: |
      - op: move
        from: /spec/template/spec/initContainers/0
        path: /spec/template/spec/initContainers/-
    target:
      kind: Deployment|StatefulSet|Job
      labelSelector: handback/inject=true
