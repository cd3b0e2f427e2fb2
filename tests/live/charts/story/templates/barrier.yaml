{{- if .Values.barrier }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-barrier
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: {{ .Values.image }}
          command: [sh, -c, 'while test -e /executions/hold-barrier; do sleep 0.2; done']
          volumeMounts:
            - {name: executions, mountPath: /executions}
      volumes:
        - name: executions
          hostPath: {path: {{ quote .Values.hostPath }}, type: Directory}
{{- end }}
