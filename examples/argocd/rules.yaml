rules:
  # As a hook it would run at every sync. Now it runs when it changes, still before everything else.
  - name: shop-preflight
    unhook: true
  # The web server is updated only once the migration has completed.
  - kind: Deployment
    name: shop-web
    patch:
      - op: add
        path: /metadata/annotations
        value:
          argocd.argoproj.io/sync-wave: "1"
