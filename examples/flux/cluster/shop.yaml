apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  dependsOn:
    - name: migrate
  sourceRef:
    kind: GitRepository
    name: flux-system
  # Written by prerender.sh.
  path: ./shop
  targetNamespace: shop
  interval: 10m
  prune: true
  wait: true
  timeout: 30m
