# One task. handback and Chromium are native sidecars, so the Job ends when the agent does.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
components:
  - ../../components/sidecar
