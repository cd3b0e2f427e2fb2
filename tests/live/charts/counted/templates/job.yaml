apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  setting: {{ .Values.setting | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- toYaml .Values.metadata | nindent 2 }}
  annotations: {{ toJson .Values.annotations }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: {{ .Values.image }}
          command: [sh, -c, 'echo {{ .Values.word }} $(cat /settings/setting) >>/executions/log{{ with .Values.then }}; {{ . }}{{ end }}']
          volumeMounts:
            - {name: executions, mountPath: /executions}
            - {name: settings, mountPath: /settings}
      volumes:
        - name: executions
          hostPath: {path: {{ quote .Values.hostPath }}, type: Directory}
        - name: settings
          configMap: {name: settings}
  {{- with .Values.spec }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
