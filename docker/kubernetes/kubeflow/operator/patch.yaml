# The operator adds an init container to each worker, and its own does not meet the restricted profile. To replace it:
#   kubectl -n kubeflow create configmap pytorch-init --from-file=initContainer.yaml
#   kubectl -n kubeflow patch deployment training-operator --patch-file=patch.yaml
spec:
  template:
    spec:
      containers:
        - name: training-operator
          volumeMounts:
            - {name: pytorch-init, mountPath: /etc/config, readOnly: true}
      volumes:
        - {name: pytorch-init, configMap: {name: pytorch-init}}
