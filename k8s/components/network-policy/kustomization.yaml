# Opens a sidecar's ports to the hub and to Prometheus alone. It stands apart from the sidecar
# because any policy closes every other port of the pods that it selects.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policy.yaml
