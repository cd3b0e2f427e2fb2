apiVersion: v1
kind: Service
metadata:
  name: {{ include "jobledger.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "jobledger.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- if .Values.metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "jobledger.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "jobledger.labels" . | fromYaml) .Values.metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "jobledger.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
