# Tells kustomize where a ManagedJob names a ConfigMap.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - kind: ManagedJob
        path: spec/jobTemplate/spec/template/spec/volumes/configMap/name
