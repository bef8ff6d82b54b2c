apiVersion: apps/v1
kind: Deployment
metadata:
  name: browserless-agent
  labels:
    handback/inject: "true"
spec:
  selector:
    matchLabels:
      app: browserless-agent
  template:
    metadata:
      labels:
        app: browserless-agent
    spec:
      # The agent's time to stop, and after it handback's drain of 20 s.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: browserless
          restartPolicy: Always
          image: ghcr.io/browserless/chromium:v2.42.0
          env:
            - { name: HOST, value: 127.0.0.1 }
            # Browserless ends every session at this age, 30 s by default, even with a person in it.
            # Two hours hold an hour's work and the longest handoff (--max-timeout).
            - { name: TIMEOUT, value: "7200000" }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            # The user that owns the image's files.
            runAsUser: 999
      containers:
        - name: agent
          image: your-agent
          env:
            - { name: CDP_URL, value: "ws://127.0.0.1:9223" }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
