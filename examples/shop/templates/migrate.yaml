apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-schema
  labels:
    {{- include "shop.labels" . | nindent 4 }}
data:
  schema.sql: {{ .Values.migration.sql | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  labels:
    {{- include "shop.labels" . | nindent 4 }}
spec:
  backoffLimit: {{ .Values.migration.retries }}
  template:
    metadata:
      labels:
        {{- include "shop.labels" . | nindent 8 }}
        app.kubernetes.io/component: migrate
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: migrate
          {{- include "shop.container" . | nindent 10 }}
          {{- if .Values.migration.fail }}
          command: [sh, -c, 'echo "column total already exists"; exit 4']
          {{- else }}
          command: [sh, -c, 'cat /schema/schema.sql && sleep {{ .Values.migration.seconds }} && echo "migrated to version $TARGET"']
          {{- end }}
          env:
            - name: TARGET
              value: {{ .Values.migration.target | quote }}
          volumeMounts:
            - name: schema
              mountPath: /schema
      volumes:
        - name: schema
          configMap:
            name: {{ .Release.Name }}-schema
