# The chart in examples/shop, in managed mode. It needs the plugin and the operator: see docs/argocd.md.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: shop
  source:
    repoURL: https://git.example.com/jobledger.git
    path: examples/shop
    plugin:
      name: jobledger
      parameters:
        - name: release-name
          string: shop
        - name: values-files
          array: [../argocd/values.yaml]
        - name: rules-files
          array: [../argocd/rules.yaml]
        - name: options
          map:
            managed: "true"
  syncPolicy:
    automated:
      # Each version of a Job has a name of its own, and pruning removes the last.
      prune: true
      selfHeal: true
    # By default a failed sync is tried five times more, and runs its hooks each time.
    retry:
      limit: 0
    syncOptions: [CreateNamespace=true]
