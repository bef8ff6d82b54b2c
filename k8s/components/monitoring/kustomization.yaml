# Needs the Prometheus Operator's PodMonitor resource.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-monitors.yaml
