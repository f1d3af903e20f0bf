# The operator points MASTER_ADDR at the master's pod and MASTER_PORT at pytorchjob-port, so the store goes there.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train-kubeflow
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template:
        metadata:
          labels:
            muster: store
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            - name: muster
              image: muster
              # This makes it a sidecar: ready before the worker starts, and stopped after the worker ends.
              restartPolicy: Always
              args: [--port=23456, --world-size=2, --log-format=json]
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
            - name: pytorch
              image: trainer
              command: [python, /examples/ddp.py]
              ports:
                - {name: pytorchjob-port, containerPort: 23456}
              env:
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
    Worker:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: pytorch
              image: trainer
              command: [python, /examples/ddp.py]
              ports:
                - {name: pytorchjob-port, containerPort: 23456}
              env:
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
