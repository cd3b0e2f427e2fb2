{{- define "jobledger.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough for the longest suffix that a template adds. A Service's name must start with a letter. */}}
{{- define "jobledger.fullname" -}}
{{- $name := include "jobledger.name" . }}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- $full = .Values.fullnameOverride | default $full | replace "." "-" }}
{{- regexReplaceAll "^([0-9])" $full "r${1}" | trunc 55 | trimAll "-" }}
{{- end }}

{{/* For objects outside the release's namespace, where a release of the same name may have its own. */}}
{{- define "jobledger.globalName" -}}
{{- printf "%s-%s" (include "jobledger.fullname" .) .Release.Namespace }}
{{- end }}

{{- define "jobledger.selector" -}}
app.kubernetes.io/name: {{ include "jobledger.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "jobledger.labels" -}}
{{ include "jobledger.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{- define "jobledger.serviceAccount" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) }}
{{- fail "serviceAccount.create is false and serviceAccount.name is empty; name the account to use" }}
{{- end }}
{{- .Values.serviceAccount.name | default (include "jobledger.fullname" .) }}
{{- end }}

{{- define "jobledger.image" -}}
{{- with .Values.image }}
{{- $tag := kindIs "float64" .tag | ternary (int64 .tag) .tag | default $.Chart.AppVersion }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ $tag }}{{ end }}
{{- end }}
{{- end }}

{{/* Where and as whom a pod of this chart runs. */}}
{{- define "jobledger.placement" -}}
{{- $fields := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- $_ := set $fields "securityContext" .Values.podSecurityContext }}
{{- range $name, $value := $fields }}{{ if not $value }}{{ $_ := unset $fields $name }}{{ end }}{{ end }}
{{- if $fields }}{{ toYaml $fields }}{{ end }}
{{- end }}

{{/*
The values of delegation, with `enabled` decided. The defaults are repeated here because an upgrade with
--reuse-values sees only those of the chart that it upgrades from.
*/}}
{{- define "jobledger.delegation" -}}
{{- $values := dict "enabled" "auto" "port" 8443 "shutdownSeconds" 5 "drainSeconds" 60 }}
{{- range $name, $value := .Values.delegation }}{{ $_ := set $values $name $value }}{{ end }}
{{- $isPossible := semverCompare ">=1.32.0-0" .Capabilities.KubeVersion.Version }}
{{- if eq (toString $values.enabled) "auto" }}
{{- $_ := set $values "enabled" (and $isPossible (empty .Values.watchNamespaces) .Values.rbac.create) }}
{{- else if and $values.enabled (not $isPossible) }}
{{- fail "delegation.enabled is true, but delegation needs Kubernetes 1.32; upgrade the cluster, or set it to false" }}
{{- end }}
{{- if and $values.enabled (eq (int $values.port) (int .Values.metrics.port)) }}
{{- fail "delegation.port and metrics.port are the same; change one" }}
{{- end }}
{{- toYaml $values }}
{{- end }}

{{/* The user name of the operator's account, as a CEL string. */}}
{{- define "jobledger.user" -}}
{{- printf "'system:serviceaccount:%s:%s'" .Release.Namespace (include "jobledger.serviceAccount" .) }}
{{- end }}
