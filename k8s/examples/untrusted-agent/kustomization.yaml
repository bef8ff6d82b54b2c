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
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: browser
      spec:
        template:
          spec:
            initContainers:
              - name: handback
                env:
                  - { name: HANDBACK_LISTEN, value: "0.0.0.0:9223" }
                  - name: HANDBACK_AGENT_TOKEN
                    valueFrom:
                      secretKeyRef: { name: handback-agent, key: token }
