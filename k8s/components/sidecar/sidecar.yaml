# The kind and the name are ignored: the patch's target picks the workloads.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        handback/sidecar: "true"
    spec:
      volumes:
        # It is good for the hub alone, and the agent's container does not get it.
        - name: handback-token
          projected:
            sources:
              # A day, so that the pod can still be reached while the API server is away.
              - serviceAccountToken: { audience: handback, expirationSeconds: 86400, path: token }
      initContainers:
        # A native sidecar: it is up before the agent starts, stops after it, and lets a Job finish.
        - name: handback
          restartPolicy: Always
          image: handback
          args: [proxy]
          # There is no shared secret here. Its operator token is random and known to nobody. The hub
          # gets in by its key, and knows the pod by a token that Kubernetes makes.
          env:
            - name: HANDBACK_UPSTREAM
              value: http://127.0.0.1:9222
            # The browser may not be listening yet.
            - name: HANDBACK_UPSTREAM_WAIT
              value: 25s
            # [::] is every address, of IPv4 too.
            - name: HANDBACK_HUB_LISTEN
              value: "[::]:9226"
            - name: HANDBACK_POD_TOKEN_FILE
              value: /var/run/handback/token
            - name: HANDBACK_ADMIN_LISTEN
              value: "[::]:9225"
            # Fits the default grace period of 30 s, which this patch therefore leaves alone.
            - name: HANDBACK_DRAIN_TIMEOUT
              value: 20s
            - name: HANDBACK_PUBLIC_URL
              valueFrom:
                configMapKeyRef: { name: handback, key: public-url }
            - name: HANDBACK_HUB_PUBLIC_KEY
              valueFrom:
                configMapKeyRef: { name: handback, key: hub-public-key }
            - name: HANDBACK_POD_UID
              valueFrom:
                fieldRef: { fieldPath: metadata.uid }
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          volumeMounts:
            - { name: handback-token, mountPath: /var/run/handback, readOnly: true }
          ports:
            - { name: handback-tls, containerPort: 9226 }
            - { name: handback-admin, containerPort: 9225 }
          startupProbe:
            httpGet: { path: /readyz, port: handback-admin }
            periodSeconds: 1
            failureThreshold: 30
          readinessProbe:
            httpGet: { path: /readyz, port: handback-admin }
            timeoutSeconds: 5
          # Patient, because a restart takes the browser from the agent.
          livenessProbe:
            httpGet: { path: /healthz, port: handback-admin }
            timeoutSeconds: 5
            failureThreshold: 6
          # See docs/benchmarks.md. The limit leaves room for one CDP message of the largest size.
          # A CPU limit would only slow the picture while a person is waiting for it.
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
