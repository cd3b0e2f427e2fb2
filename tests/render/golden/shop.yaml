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
  name: migrate
  labels:
    helm.sh/chart: shop-1.0.0
spec:
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        app: migrate
        helm.sh/chart: shop-1.0.0
    spec:
      restartPolicy: Never
      containers:
        # Comments and spellings survive.
        - name: main
          image: "shop:1.0"
          args: [migrate, "y", '08', 12:30]
          volumeMounts:
            - {name: sql, mountPath: /sql}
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
              kubectl wait --for=condition=complete job/migrate
      containers:
        - name: web
          image: shop:1.0
---
# Source: shop/templates/warm.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: warm-
  labels:
    app: warm
  annotations:
    helm.sh/hook: post-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: shop:1.0
