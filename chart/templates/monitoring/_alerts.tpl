{{/*
The alerts, given the values of metrics.prometheusRule. Each has a section in docs/runbook.md.

They drop the target's labels and look two minutes back, so that a change of leader neither ends an alert nor starts
its wait again.
*/}}
{{- define "jobledger.alerts" -}}
{{- $ours := .selector }}
{{- $stem := "stem_namespace, stem, stem_kind, stem_release" }}
{{- $namespace := "{{ $labels.stem_namespace }}" }}
{{- $title := "{{ $labels.stem_kind }} {{ $labels.stem_namespace }}/{{ $labels.stem }}" }}
{{- $which := "{{ $labels.stem }} -n {{ $labels.stem_namespace }}" }}
- alert: JobledgerRunFailed
  expr: |-
    {{- include "jobledger.failures" (list . $stem `state!="lost", reason!="Cancelled"`) | nindent 4 }}
  labels: {severity: critical, namespace: "{{ $namespace }}"}
  annotations:
    summary: "{{ $title }} has failed"
    description: "The reason is {{ "{{ $labels.reason }}" }}. See: jobledger logs {{ $which }}"
- alert: JobledgerRunLost
  expr: |-
    {{- include "jobledger.failures" (list . $stem `state="lost"`) | nindent 4 }}
  labels: {severity: critical, namespace: "{{ $namespace }}"}
  annotations:
    summary: "{{ $title }} was lost"
    description: "Its Job went unfinished, so nobody knows how far it got. See: jobledger history {{ $which }}"
- alert: JobledgerRunStuck
  expr: |-
    max by ({{ $stem }}) (last_over_time(jobledger_stem_state{ {{- $ours }},
      state=~"waiting|pending|failing|error", reason!~"AwaitingApproval|Scheduled|Repeating|Suspended"}[2m]))
  for: {{ int64 .stuckSeconds }}s
  labels: {severity: warning, namespace: "{{ $namespace }}"}
  annotations:
    summary: "{{ $title }} is stuck"
    description: "It cannot start, or keeps failing. See: jobledger status -n {{ $namespace }}"
- alert: JobledgerRunTooLong
  expr: |-
    max by ({{ $stem }}) (last_over_time(jobledger_stem_run_age_seconds{ {{- $ours }}}[2m])) > {{ int64 .runningSeconds }}
    unless on ({{ $stem }})
    last_over_time(jobledger_stem_state{ {{- $ours }}, state=~"waiting|pending|error"}[2m])
  labels: {severity: warning, namespace: "{{ $namespace }}"}
  annotations:
    summary: "{{ $title }} is taking too long"
    description: "It has run for {{ "{{ $value | humanizeDuration }}" }}. See: jobledger logs {{ $which }}"
- alert: JobledgerRunOverdue
  expr: |-
    time() - max by ({{ $stem }}) (last_over_time(jobledger_stem_next_run_timestamp_seconds{ {{- $ours }}}[2m]))
      > {{ int64 .overdueSeconds }}
  labels: {severity: warning, namespace: "{{ $namespace }}"}
  annotations:
    summary: "{{ $title }} is overdue"
    description: "A run was due {{ "{{ $value | humanizeDuration }}" }} ago. See: jobledger history {{ $which }}"
- alert: JobledgerAwaitingApproval
  expr: |-
    max by ({{ $stem }}) (last_over_time(jobledger_stem_state{ {{- $ours }}, reason="AwaitingApproval"}[2m]))
  for: {{ int64 .approvalSeconds }}s
  labels: {severity: warning, namespace: "{{ $namespace }}"}
  annotations:
    summary: "{{ $title }} awaits approval"
    description: "A new version is held until someone runs: jobledger approve {{ $which }}"
- alert: JobledgerOperatorDown
  expr: |-
    absent(jobledger_leader{ {{- $ours }}} == 1)
  for: {{ int64 .downSeconds }}s
  labels: {severity: critical}
  annotations:
    summary: No replica of the jobledger operator leads
    description: Nothing is launched or recorded, and jobledger's other alerts are silent.
- alert: JobledgerStemsLeftOut
  expr: |-
    max(jobledger_stems_left_out{ {{- $ours }}, at_rest="false"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Some of jobledger's stems cannot raise an alert
    description: "{{ "{{ $value }}" }} that are unfinished or in trouble have no metrics. Raise metrics.maxStems."
{{- end }}

{{/* Failures that stand. Where nothing shows that the stem is still installed, only recent ones. */}}
{{- define "jobledger.failures" -}}
{{- $values := index . 0 }}{{ $stem := index . 1 }}{{ $which := index . 2 }}
{{- $failures := printf "jobledger_stem_failure_timestamp_seconds{%s, %s}" $values.selector $which -}}
max by ({{ $stem }}, reason) (
  last_over_time({{ $failures }}[2m])
    > time() - {{ int64 $values.hookFailureSeconds }}
  or
  last_over_time({{ $failures }}[2m])
    and on ({{ $stem }}) last_over_time(jobledger_stem_installed{ {{- $values.selector }}}[2m]) == 1
)
{{- end }}
