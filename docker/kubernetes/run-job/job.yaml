apiVersion: batch/v1
kind: Job
metadata:
  name: train-run
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 6
  template:
    spec:
      subdomain: train-run
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: copy-muster
          image: muster
          args: [copy, /muster]
          volumeMounts:
            - {name: muster, mountPath: /muster}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: worker
          image: trainer
          command: [/muster/bin/muster, run, --]
          args:
            - torchrun
            - --nnodes=2
            - --node_rank=$(NODE_RANK)
            - --nproc_per_node=1
            - --master_addr=$(NAME)-0.train-run
            - /examples/ddp.py
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: NAME
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['job-name']"}}
            - {name: MUSTER_JOB, value: $(NAMESPACE).$(NAME)}
            - name: NODE_RANK
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
            # PyTorch wants a user name and a home, and this user id has neither.
            - {name: USER, value: trainer}
            - {name: HOME, value: /tmp}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: muster, mountPath: /muster}
            - {name: examples, mountPath: /examples}
            - {name: tmp, mountPath: /tmp}
          securityContext: *restricted
      volumes:
        - {name: muster, emptyDir: {}}
        - {name: examples, configMap: {name: muster-examples}}
        - {name: tmp, emptyDir: {}}
