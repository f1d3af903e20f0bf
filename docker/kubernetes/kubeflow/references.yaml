# Shows kustomize where a PyTorchJob names its ConfigMap.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: PyTorchJob, path: spec/pytorchReplicaSpecs/Master/template/spec/volumes/configMap/name}
      - {kind: PyTorchJob, path: spec/pytorchReplicaSpecs/Worker/template/spec/volumes/configMap/name}
