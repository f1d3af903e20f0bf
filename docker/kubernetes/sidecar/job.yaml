apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 6
  template:
    metadata:
      labels:
        app.kubernetes.io/name: train
        muster: store
    spec:
      subdomain: train
      # A failed worker restarts in its pod, and the store lives on.
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # A Job has one template, so every pod gets a store. Only that of pod 0 is used.
      initContainers:
        - name: muster
          image: muster
          # This makes it a sidecar: ready before the worker starts, and stopped after the worker ends.
          restartPolicy: Always
          args: [--port=29500, --world-size=2, --log-format=json]
          ports:
            - {name: muster-admin, containerPort: 29580}
          startupProbe:
            httpGet: {path: /readyz, port: muster-admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: muster-admin}
            timeoutSeconds: 5
          # Patient, because a restart of the store ends its jobs.
          livenessProbe:
            httpGet: {path: /livez, port: muster-admin}
            timeoutSeconds: 10
            failureThreshold: 12
          # Holds 15 gloo groups of 512 ranks, and none of 2,304. For more, see "Sizing" in docs/server/limits.md.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: worker
          image: trainer
          command:
            - torchrun
            - --nnodes=2
            - --node_rank=$(NODE_RANK)
            - --nproc_per_node=1
            - --master_addr=$(MASTER_ADDR)
            - --master_port=$(MASTER_PORT)
            - /examples/ddp.py
          env:
            - name: NODE_RANK
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            - {name: MASTER_ADDR, value: train-0.train}
            - {name: MASTER_PORT, value: "29500"}
            # These two keep rank 0 from binding the store's port.
            - {name: TORCHELASTIC_USE_AGENT_STORE, value: "True"}
            - {name: TORCHELASTIC_RESTART_COUNT, value: "0"}
            # PyTorch wants a user name and a home, and this user id has neither.
            - {name: USER, value: trainer}
            - {name: HOME, value: /tmp}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: examples, mountPath: /examples}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: examples, configMap: {name: muster-examples}}
        - {name: tmp, emptyDir: {}}
