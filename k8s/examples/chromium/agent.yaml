apiVersion: apps/v1
kind: Deployment
metadata:
  name: chromium-agent
  labels:
    handback/inject: "true"
spec:
  selector:
    matchLabels:
      app: chromium-agent
  template:
    metadata:
      labels:
        app: chromium-agent
    spec:
      # The agent's time to stop, and after it handback's drain of 20 s.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: chromium
          restartPolicy: Always
          image: docker.io/chromedp/headless-shell:stable
          # The image's own command opens the debugging port to the network. This keeps it on loopback.
          command: [/headless-shell/headless-shell]
          # Chromium's sandbox needs namespaces that the restricted profile's seccomp filter forbids.
          args:
            - --remote-debugging-port=9222
            - --no-sandbox
            - --disable-dev-shm-usage
            - --disable-blink-features=BackgroundFetch
            - about:blank
          env:
            - { name: HOME, value: /tmp }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      containers:
        - name: agent
          image: your-agent
          env:
            - { name: CDP_URL, value: "http://127.0.0.1:9223" }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
