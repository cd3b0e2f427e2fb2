{{- if (include "jobledger.delegation" . | fromYaml).enabled }}
{{- $service := printf "%s-webhook" (include "jobledger.fullname" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $service }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
spec:
  selector: {{- include "jobledger.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "jobledger.globalName" . }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
webhooks:
  {{- /*
  A replica that crashes stays among the Service's endpoints for a moment, and the API server calls an entry only
  once. So the entry that fails closed comes after several tries, each skipped once an earlier one has set managedBy.
  The last one's name is what a deployer shows when no replica is up.
  */}}
  {{- range $number := untilStep 1 11 1 }}
  {{- $isTry := lt $number 10 }}
  - name: {{ ternary (printf "try-%d" $number) "operator-must-be-running" $isTry }}.delegate.jobledger.dev
    failurePolicy: {{ ternary "Ignore" "Fail" $isTry }}
    timeoutSeconds: {{ ternary 2 10 $isTry }}
    sideEffects: None
    admissionReviewVersions: [v1]
    # Each replica adds its own certificate to caBundle.
    clientConfig:
      service: {name: {{ $service }}, namespace: {{ quote $.Release.Namespace }}, path: /jobs}
    rules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE], scope: Namespaced}
    namespaceSelector:
      matchLabels: {jobledger.dev/delegate: "true"}
      {{- with $.Values.watchNamespaces }}
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
      {{- end }}
    matchConditions:
      - name: no-controller-is-named
        expression: "!has(object.spec.managedBy)"
      - name: not-the-operators
        expression: >-
          request.userInfo.username != {{ include "jobledger.user" $ }}
          && request.namespace != '{{ $.Release.Namespace }}'
      # What plainly is left alone needs no replica to be up.
      - name: may-be-delegated
        expression: >-
          request.operation != 'CREATE' || !(
          has(object.metadata.ownerReferences)
          || object.metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue()
          || object.metadata.?annotations[?'cronjob.kubernetes.io/instantiate'].hasValue()
          || object.metadata.?annotations[?'jobledger.dev/skip'].orValue('') == 'true')
      - name: was-delegated
        expression: >-
          request.operation != 'UPDATE' || (
          has(oldObject.spec.managedBy)
          && oldObject.metadata.?annotations[?'jobledger.dev/role'].orValue('') == 'delegated')
  {{- end }}
{{- end }}
