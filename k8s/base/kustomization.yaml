# The hub, for the agents in its own namespace. docs/kubernetes.md says how to create the Secret
# handback-hub and the ConfigMap handback, without which no pod starts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: handback-hub
resources:
  - rbac.yaml
  - deployment.yaml
  - service.yaml
  - ingress.yaml
  - disruption-budget.yaml
  - network-policy.yaml
