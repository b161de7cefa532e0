# Set the image, which the Containerfile beside this builds, and the back end's URL.
apiVersion: v1
kind: Namespace
metadata:
  name: scalene-bpf
  labels:
    # Only this level admits hostPID.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: scalene-bpf-agent
  namespace: scalene-bpf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: scalene-bpf-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: scalene-bpf-agent
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: registry.example/scalene-bpf:0.1.0
          args:
            - --pyroscope=http://pyroscope.pyroscope.svc:4040
            - --listen=:9464
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: host.name=$(NODE_NAME),k8s.node.name=$(NODE_NAME)
          envFrom:
            # PYROSCOPE_* and OTEL_* variables.
            - secretRef:
                name: scalene-bpf-credentials
                optional: true
          ports:
            - name: health
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 100Mi
            limits:
              memory: 1Gi
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The runtime's own profile forbids reading any process outside it. From Kubernetes 1.30.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # Where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu, add SYS_ADMIN.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SETUID, SETGID]
