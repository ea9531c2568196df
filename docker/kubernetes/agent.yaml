# Set the image, the brokers and the topic, then:
#   kubectl create secret generic oddframe --from-literal ODDFRAME_DB=postgresql://... --from-literal ODDFRAME_TOKEN=...
#   kubectl apply -f docker/kubernetes/
# That leaves out keda/, which holds an autoscaler.
apiVersion: v1
kind: ConfigMap
metadata:
  name: oddframe
data:
  oddframe.toml: |
    kafka = "kafka.default.svc.cluster.local:9092"
    topic = "frames"
    # Named, so that the autoscaler can read its lag. One group belongs to one database.
    group = "oddframe"
    host = "0.0.0.0"
    port = 8000
    allow_host = ["oddframe"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oddframe
spec:
  selector:
    matchLabels: { app: oddframe }
  template:
    metadata:
      labels: { app: oddframe }
    spec:
      # A service named oddframe would otherwise set ODDFRAME_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: { runAsNonRoot: true, fsGroup: 10001, seccompProfile: { type: RuntimeDefault } }
      # The root is read-only, so the image's backbones go to a volume, where others can be downloaded beside them.
      initContainers:
        - name: backbones
          image: &image oddframe:latest
          command: ["cp", "-RP", "--remove-destination", "/opt/backbones", "/cache/"]
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: cache, mountPath: /cache }
      containers:
        - name: agent
          image: *image
          args: ["run", "--config", "/etc/oddframe/oddframe.toml"]
          env:
            - { name: HF_HOME, value: /cache }
            - { name: HF_HUB_CACHE, value: /cache/backbones }
          envFrom:
            - secretRef: { name: oddframe }
          ports:
            - { name: http, containerPort: 8000 }
          # The pool sizes itself by the CPU limit.
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 3Gi }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          securityContext: *restricted
          volumeMounts:
            - { name: cache, mountPath: /cache }
            - { name: config, mountPath: /etc/oddframe, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: cache, emptyDir: {} }
        - { name: config, configMap: { name: oddframe } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: oddframe
spec:
  selector: { app: oddframe }
  # The console is wanted most when the stream has stopped.
  publishNotReadyAddresses: true
  ports:
    - { name: http, port: 8000, targetPort: http }
