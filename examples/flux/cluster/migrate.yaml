apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: migrate
  namespace: flux-system
spec:
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./migrate
  targetNamespace: shop
  interval: 10m
  prune: true
  # Ready only once this version of the ManagedJob has completed.
  wait: true
  timeout: 30m
