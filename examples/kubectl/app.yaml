apiVersion: v1
kind: ConfigMap
metadata:
  name: schema
data:
  schema.sql: CREATE TABLE orders;
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 0
  # The post-renderer removes this. Otherwise each deploy after the clean-up would migrate again.
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: localhost/busybox:1
          command: [cat, /schema/schema.sql]
          volumeMounts:
            - name: schema
              mountPath: /schema
      volumes:
        - name: schema
          configMap:
            name: schema
