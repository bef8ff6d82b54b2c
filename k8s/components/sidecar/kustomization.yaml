# Adds handback to each Deployment, StatefulSet and Job that has the label handback/inject=true.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: Deployment|StatefulSet|Job
      labelSelector: handback/inject=true
