apiVersion: jobledger.dev/v1alpha1
kind: Render
metadata:
  name: jobledger
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: jobledger-krm
spec:
  release: shop
