# Shows kustomize where a JobSet names its ConfigMap.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: JobSet, path: spec/replicatedJobs/template/spec/template/spec/volumes/configMap/name}
