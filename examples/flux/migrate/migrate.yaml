apiVersion: jobledger.dev/v1alpha1
kind: ManagedJob
metadata:
  name: migrate
spec:
  startDeadline: 10m
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: migrate
              image: localhost/busybox:1
              command: [sh, -c, echo migrated to version 1]
