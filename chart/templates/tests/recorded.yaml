{{- /*
A Job that passes only once the operator has written that it is running into its ledger. That takes the
operator's watch, its leadership and its rights. A ManagedJob cannot be the test: Helm resolves every kind
before it installs the CRD.
*/}}
{{- $name := printf "%s-test" (include "jobledger.fullname" .) }}
{{- $served := or (not .Values.watchNamespaces) (has .Release.Namespace .Values.watchNamespaces) }}
{{- $namespace := $served | ternary .Release.Namespace (first (default (list "") .Values.watchNamespaces)) }}
{{- define "jobledger.testMetadata" -}}
name: {{ .name }}
namespace: {{ quote .namespace }}
annotations:
  helm.sh/hook: test
  helm.sh/hook-weight: {{ quote .weight }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- $access := include "jobledger.testMetadata" (dict "name" $name "namespace" $namespace "weight" -1) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $access | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $access | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [jobledger.{{ $name }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $access | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "jobledger.testMetadata" (dict "name" $name "namespace" $namespace "weight" 0) | nindent 2 }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 120
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "jobledger.placement" . | nindent 6 }}
      containers:
        - name: test
          image: {{ include "jobledger.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python3, -m, jobledger_hooks.selftest, {{ $name }}]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
