apiVersion: apps/v1
kind: Deployment
metadata:
  name: handback-hub
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: handback-hub
  template:
    metadata:
      labels:
        app.kubernetes.io/name: handback-hub
    spec:
      serviceAccountName: handback-hub
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: handback-hub
      containers:
        - name: hub
          image: handback
          args: [hub]
          envFrom:
            # Channels, such as HANDBACK_SLACK_WEBHOOK_URL. See docs/channels.md.
            - secretRef:
                name: handback-channels
                optional: true
          env:
            - name: HANDBACK_POD_SELECTOR
              value: handback/sidecar=true
            - name: HANDBACK_HUMAN_LISTEN
              value: "[::]:9224"
            - name: HANDBACK_ADMIN_LISTEN
              value: "[::]:9225"
            # Time for the ingress to stop sending requests to a replica that is leaving.
            - name: HANDBACK_DRAIN_TIMEOUT
              value: 5s
            - name: HANDBACK_PUBLIC_URL
              valueFrom:
                configMapKeyRef: { name: handback, key: public-url }
            - name: HANDBACK_OPERATOR_TOKEN
              valueFrom:
                secretKeyRef: { name: handback-hub, key: operator-token }
            - name: HANDBACK_SIGNING_KEY
              valueFrom:
                secretKeyRef: { name: handback-hub, key: signing-key }
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          ports:
            - { name: http, containerPort: 9224 }
            - { name: handback-admin, containerPort: 9225 }
          readinessProbe:
            httpGet: { path: /readyz, port: handback-admin }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: handback-admin }
            timeoutSeconds: 5
          # For 1,000 sidecars. See docs/benchmarks.md.
          resources:
            requests: { cpu: 50m, memory: 96Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
