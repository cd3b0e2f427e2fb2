apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-preflight
  labels:
    {{- include "shop.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    # Tidy, and common. It also deletes the only evidence of why the hook failed.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "shop.labels" . | nindent 8 }}
        app.kubernetes.io/component: preflight
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: preflight
          {{- include "shop.container" . | nindent 10 }}
          command:
            - sh
            - -c
            - |
              echo "checking the database"
              {{- if .Values.preflight.fail }}
              echo "table orders is locked by a running backup" >&2
              exit 3
              {{- end }}
