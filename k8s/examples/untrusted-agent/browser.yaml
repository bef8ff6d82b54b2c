apiVersion: apps/v1
kind: Deployment
metadata:
  name: browser
  labels:
    handback/inject: "true"
spec:
  # A second replica would be a second browser behind the same address.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels:
      app: browser
  template:
    metadata:
      labels:
        app: browser
    spec:
      # handback's drain of 20 s, and after it the browser's time to stop.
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
---
apiVersion: v1
kind: Service
metadata:
  name: browser
spec:
  selector:
    app: browser
  ports:
    - { name: cdp, port: 9223 }
