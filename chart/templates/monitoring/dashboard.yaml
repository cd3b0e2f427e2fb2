{{- $values := .Values.metrics.dashboard | default dict }}
{{- if $values.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "jobledger.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  {{- $labels := $values.labels | default (dict "grafana_dashboard" "1") }}
  labels: {{- merge (include "jobledger.labels" . | fromYaml) $labels | toYaml | nindent 4 }}
data:
  jobledger.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
