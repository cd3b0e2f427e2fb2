apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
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
