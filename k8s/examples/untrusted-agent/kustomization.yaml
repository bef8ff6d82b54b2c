# The browser and handback in a pod apart from the agent, which then cannot connect to the browser's own port.
# It needs a network plugin that enforces NetworkPolicy, and a token of its own:
#   kubectl create secret generic handback-agent --from-literal=token="$(openssl rand -hex 24)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - browser.yaml
  - agent.yaml
  - network-policy.yaml
components:
  - ../../components/sidecar
patches:
  # Here handback is the pod's main container, so it drains first and the browser stops last.
  - target: { kind: Deployment, name: browser }
    patch: |
      - { op: add, path: /spec/template/spec/containers, value: [] }
      - { op: move, from: /spec/template/spec/initContainers/1, path: /spec/template/spec/containers/0 }
      - { op: remove, path: /spec/template/spec/containers/0/restartPolicy }
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: { name: HANDBACK_LISTEN, value: "[::]:9223" }
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: HANDBACK_AGENT_TOKEN
          valueFrom:
            secretKeyRef: { name: handback-agent, key: token }
