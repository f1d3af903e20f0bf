# Shows kustomize where a TrainingRuntime names its ConfigMap.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: TrainingRuntime, path: spec/template/spec/replicatedJobs/template/spec/template/spec/volumes/configMap/name}
