# Stateless replicas of one core each. Push the image, put its name below, and create the secret:
#
#   kubectl create secret generic stentor --from-literal=STENTOR_ADMIN_KEYS=... --from-literal=STENTOR_API_KEYS=... \
#       --from-literal=STENTOR_DATABASE_URL=postgresql://USER:PASSWORD@HOST/DATABASE
#   kubectl apply -f deploy/kubernetes.yaml

apiVersion: apps/v1
kind: Deployment
metadata:
  name: stentor
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stentor
  template:
    metadata:
      labels: *labels
    spec:
      # Kubernetes would otherwise set STENTOR_PORT to the service's URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: stentor
          image: registry.example/stentor:0.1.0
          ports:
            - name: http
              containerPort: 8000
          envFrom:
            - secretRef:
                name: stentor
          env:
            - name: STENTOR_ALLOWED_HOSTS  # add the name that your ingress serves
              value: stentor,stentor.*.svc,stentor.*.svc.cluster.local
            - name: STENTOR_DRAIN_SECONDS
              value: "30"
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/stentor
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # It fails on every replica if the volume is full. Then grow it, or delete jobs through `kubectl port-forward`.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 6
          lifecycle:
            preStop:  # the server stops listening on SIGTERM, so let the service drop this pod first
              exec:
                command: [sleep, "5"]
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: stentor
---
# Installed models, and the audio and results of jobs.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: stentor
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
---
apiVersion: v1
kind: Service
metadata:
  name: stentor
spec:
  selector:
    app.kubernetes.io/name: stentor
  ports:
    - name: http
      port: 8000
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stentor
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: stentor
