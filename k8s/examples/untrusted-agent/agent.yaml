apiVersion: apps/v1
kind: Deployment
metadata:
  name: untrusted-agent
spec:
  selector:
    matchLabels:
      app: untrusted-agent
  template:
    metadata:
      labels:
        app: untrusted-agent
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          image: your-agent
          env:
            - name: AGENT_TOKEN
              valueFrom:
                secretKeyRef: { name: handback-agent, key: token }
            - { name: CDP_URL, value: "ws://browser:9223/?handback_token=$(AGENT_TOKEN)" }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
