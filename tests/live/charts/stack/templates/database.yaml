apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: database
          image: localhost/busybox:1
          command: [sleep, "3600"]
          readinessProbe:
            exec: {command: [test, -e, /executions/database-up]}
            periodSeconds: 1
          volumeMounts:
            - {name: executions, mountPath: /executions}
      volumes:
        - name: executions
          hostPath: {path: {{ quote .Values.hostPath }}, type: Directory}
