{{- /* These belong with the CRDs: one release of a cluster has them. */}}
{{- if and .Values.rbac.create .Values.rbac.aggregate .Values.crds.install }}
{{- $name := printf "%s.approver" (include "jobledger.globalName" .) }}
# It is part of no built-in role, so that those who deploy cannot approve. Bind it beside `view`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
rules:
  - {apiGroups: [jobledger.dev], resources: [jobapprovals], verbs: [get, list, watch, create, patch, delete]}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [jobledger.dev], apiVersions: ["*"], resources: [jobapprovals], operations: [CREATE, UPDATE]}
  validations:
    - expression: object.spec.by == request.userInfo.username || (oldObject != null && object.spec == oldObject.spec)
      messageExpression: '"spec.by must be your own name, " + request.userInfo.username'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
