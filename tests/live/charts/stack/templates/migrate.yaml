apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    jobledger.dev/after: database
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: localhost/busybox:1
          command:
            - sh
            - -c
            - |
              echo $JOBLEDGER_EVENT {{ .Values.version }} >>/executions/log
              until test -e /executions/migrated-{{ .Values.version }}; do sleep 0.2; done
          volumeMounts:
            - {name: executions, mountPath: /executions}
      volumes:
        - name: executions
          hostPath: {path: {{ quote .Values.hostPath }}, type: Directory}
