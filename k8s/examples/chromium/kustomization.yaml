# An agent, handback and Chromium in one pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
components:
  - ../../components/sidecar
