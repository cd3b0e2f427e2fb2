{{- if and .Values.rbac.create .Values.leaderElection.enabled }}
{{- $name := include "jobledger.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}.election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}.election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}.election
subjects:
  - kind: ServiceAccount
    name: {{ include "jobledger.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
