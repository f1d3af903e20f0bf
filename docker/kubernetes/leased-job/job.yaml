apiVersion: batch/v1
kind: Job
metadata:
  name: train-leased
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 6
  template:
    metadata:
      labels:
        app.kubernetes.io/name: train-leased
        muster: client
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: trainer
          # Every pod asks under the Job's id, and so gets the same port. The lease expires once they have all gone.
          command:
            - sh
            - -ec
            - |
              lines=$(python /examples/lease.py "$MUSTER_SERVER" "$JOB_ID")
              eval "$lines"
              exec torchrun --nnodes=2 --node_rank="$JOB_COMPLETION_INDEX" --nproc_per_node=1 \
                --master_addr="$MASTER_ADDR" --master_port="$MASTER_PORT" /examples/ddp.py
          env:
            - {name: MUSTER_SERVER, value: "muster:29580"}
            - name: MUSTER_TOKEN
              valueFrom:
                secretKeyRef: {name: muster-token, key: token}
            - name: JOB_ID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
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
