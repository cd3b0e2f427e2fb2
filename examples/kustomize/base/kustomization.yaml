apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - migrate.yaml
configMapGenerator:
  - name: schema
    files:
      - schema.sql
