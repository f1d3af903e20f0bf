# Every TrainJob that names this runtime runs under Muster.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-muster
  labels:
    trainer.kubeflow.org/framework: torch
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              template:
                spec:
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
                    - name: node
                      image: trainer
                      command: [/muster/bin/muster, run, --]
                      env:
                        - name: NAMESPACE
                          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                        - name: NAME
                          valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/jobset-name']"}}
                        - {name: MUSTER_JOB, value: $(NAMESPACE).$(NAME)}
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
