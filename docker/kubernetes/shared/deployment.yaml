# Made from docker/helm/muster by scripts/render-kustomize. Change the chart, or patch this.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
spec:
  # Two servers behind one name would split a job's ranks between them.
  replicas: 1
  # Only one server can have the volume, so the new pod waits until the old one has drained.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
  template:
    metadata:
      labels:
        app.kubernetes.io/name: muster
        muster: store
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      # A little longer than --drain.
      terminationGracePeriodSeconds: 3630
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: muster
          image: "muster:0.1.0"
          args:
            - --data-dir=/var/lib/muster-data/data
            - --lease-ports=30000-30999
            - --lease-idle=15m
            - --drain=1h
            - --adopt-workers
            - "--allow=private"
            - --admin-token-file=/run/secrets/muster/token
            - --log-format=json
          ports:
            - {name: muster-store, containerPort: 29500}
            - {name: muster-admin, containerPort: 29580}
          startupProbe:
            httpGet: {path: /readyz, port: muster-admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: muster-admin}
            timeoutSeconds: 5
          # Patient, because a restart ends the jobs that do not use `muster run`.
          livenessProbe:
            httpGet: {path: /livez, port: muster-admin}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: "1"
          volumeMounts:
            - {name: token, mountPath: /run/secrets/muster, readOnly: true}
            - {name: data, mountPath: /var/lib/muster-data}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: token
          secret:
            secretName: "muster-token"
        - name: data
          persistentVolumeClaim:
            claimName: "muster-data"
