{{- /* These belong with the CRDs: one release of a cluster has them. */}}
{{- if and .Values.rbac.create .Values.rbac.aggregate .Values.crds.install }}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "jobledger.globalName" $ }}.{{ $role }}
  labels:
    {{- include "jobledger.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [jobledger.dev]
    resources: [managedjobs, ansiblejobs, jobpolicies{{ if eq $role "view" }}, jobapprovals{{ end }}]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}
