{{- if gt (int .Values.replicaCount) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "jobledger.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "jobledger.selector" . | nindent 6 }}
{{- end }}
