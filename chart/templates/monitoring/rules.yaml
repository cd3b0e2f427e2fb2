{{- /* The defaults are repeated because an upgrade with --reuse-values sees only those of the earlier chart. */}}
{{- $values := dict "labels" dict "alertLabels" dict "disabled" list "selector" "" "runbookUrl" "docs/runbook.md" }}
{{- $values = merge $values (dict "stuckSeconds" 1800 "runningSeconds" 7200 "overdueSeconds" 900) }}
{{- $values = merge $values (dict "approvalSeconds" 900 "downSeconds" 300 "hookFailureSeconds" 86400) }}
{{- range $name, $value := .Values.metrics.prometheusRule }}{{ $_ := set $values $name $value }}{{ end }}
{{- if $values.enabled }}
{{- $target := printf "namespace=%q" .Release.Namespace }}
{{- if .Values.metrics.serviceMonitor.enabled }}
{{- $target = printf "job=\"%s-metrics\", %s" (include "jobledger.fullname" .) $target }}
{{- end }}
{{- $_ := set $values "selector" ($values.selector | default $target) }}
{{- $rules := list }}
{{- range include "jobledger.alerts" $values | fromYamlArray }}
{{- if not (has .alert $values.disabled) }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $values.runbookUrl (lower .alert)) }}
{{- $_ := set . "labels" (merge dict $values.alertLabels .labels (dict "namespace" $.Release.Namespace)) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "jobledger.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "jobledger.labels" . | fromYaml) $values.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: jobledger
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
