# An agent, handback and Browserless in one pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
components:
  - ../../components/sidecar
patches:
  # A JSON patch, as a strategic merge would move handback in front of the browser again.
  - target: { kind: Deployment, name: browserless-agent }
    patch: |
      - { op: test, path: /spec/template/spec/initContainers/1/env/0/name, value: HANDBACK_UPSTREAM }
      - op: replace
        path: /spec/template/spec/initContainers/1/env/0/value
        value: ws://127.0.0.1:3000/chromium?--disable-blink-features=BackgroundFetch
