apiVersion: batch/v1
kind: Job
metadata:
  generateName: report-
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: report
          image: localhost/busybox:1
          command: [echo, counted the orders]
