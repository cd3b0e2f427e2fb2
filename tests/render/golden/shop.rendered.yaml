---
# Source: shop/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: migrate}   # A namesake, which keeps its bytes.
data:
  up.sql: |
    create table orders (id int);
    ---
---
# Source: shop/templates/migrate.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-h0b192e111b
  labels:
    helm.sh/chart: shop-1.0.0
    jobledger.dev/version: VERSION
  annotations:
    jobledger.dev/hash: h0b192e111b
    jobledger.dev/stem: migrate
spec:
  template:
    metadata:
      labels:
        app: migrate
    spec:
      restartPolicy: Never
      containers:
        # Comments and spellings survive.
        - name: migrate-h0b192e111b
          image: "shop:1.0"
          args: [migrate, "y", '08', 12:30]
          volumeMounts:
            - {name: sql, mountPath: /sql}
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: sql
          configMap:
            name: migrate
            defaultMode: 0555
---
# Source: shop/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      initContainers:
        - name: wait
          image: kubectl:1
          command:
            - sh
            - -c
            - |
              echo "waiting for migrate"
              kubectl wait --for=condition=complete job/migrate-h0b192e111b
      containers:
        - name: web
          image: shop:1.0
---
# Source: shop/templates/warm.yaml
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app: warm
    jobledger.dev/version: VERSION
  annotations:
    helm.sh/hook: post-upgrade
    jobledger.dev/hash: hfddda696fa
    jobledger.dev/stem: warm
  name: warm
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: warm
          image: shop:1.0
          terminationMessagePolicy: FallbackToLogsOnError
