apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  {{- with .Values.hook }}
  annotations: {helm.sh/hook: {{ quote . }}, helm.sh/hook-weight: "-1"}
  {{- end }}
data:
  config: {{ quote .Values.config }}
  {{- if .Values.extra }}
  extra: present
  {{- end }}
  {{- if .Values.prose }}
  folded: >
    The steps, in
    their order:
      add the column
      fill it
    and no others.
  literal: |
    BEGIN;
    COMMIT;
  {{- end }}
{{- if .Values.hook }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-app
{{- end }}
