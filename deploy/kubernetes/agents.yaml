# The webhook and the watchdog. They need no database and no route to the portal.
# Give them the image that deploy/Dockerfile builds, and a TLS secret named webhook-tls (see certificate.yaml).
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeconfig, namespace: gpufolio}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: here
    contexts:
      - {name: here, context: {cluster: here, user: pod}}
    clusters:
      - name: here
        cluster:
          server: https://kubernetes.default.svc
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    users:
      - {name: pod, user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}}
---
apiVersion: v1
kind: Service
metadata: {name: webhook, namespace: gpufolio}
spec:
  selector: {app: webhook}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhook, namespace: gpufolio}
spec:
  replicas: 2
  selector:
    matchLabels: {app: webhook}
  template:
    metadata:
      labels: {app: webhook}
    spec:
      serviceAccountName: webhook
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: webhook}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: localhost/gpufolio # Replace with yours.
          command: [gpufolio, kubernetes, webhook, --kubeconfig=/etc/gpufolio/kubeconfig]
          args: [--host=0.0.0.0, --port=8443, --certificate=/etc/tls/tls.crt, --key=/etc/tls/tls.key]
          env:
            - {name: GPUFOLIO_HOME, value: /tmp/gpufolio}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 8443, path: /healthz}
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: kubeconfig, mountPath: /etc/gpufolio, readOnly: true}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: kubeconfig, configMap: {name: kubeconfig}}
        - {name: tls, secret: {secretName: webhook-tls}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: watchdog, namespace: gpufolio}
spec:
  replicas: 2
  selector:
    matchLabels: {app: watchdog}
  template:
    metadata:
      labels: {app: watchdog}
    spec:
      serviceAccountName: watchdog
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: watchdog}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watchdog
          image: localhost/gpufolio # Replace with yours.
          command: [gpufolio, kubernetes, watchdog, --kubeconfig=/etc/gpufolio/kubeconfig]
          env:
            - {name: GPUFOLIO_HOME, value: /tmp/gpufolio}
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: kubeconfig, mountPath: /etc/gpufolio, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: kubeconfig, configMap: {name: kubeconfig}}
