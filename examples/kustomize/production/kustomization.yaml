apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
namePrefix: shop-
images:
  - name: localhost/busybox
    newTag: "2"
# Last, and in the outermost kustomization: whatever edits a Job afterwards is not in its hash.
transformers:
  - jobledger.yaml
