# An agent, handback and Browserless in one pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
components:
  - ../../components/sidecar
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: browserless-agent
      spec:
        template:
          spec:
            initContainers:
              - name: handback
                env:
                  - { name: HANDBACK_UPSTREAM, value: "ws://127.0.0.1:3000/chromium" }
