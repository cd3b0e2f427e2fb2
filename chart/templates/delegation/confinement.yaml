{{- if (include "jobledger.delegation" . | fromYaml).enabled }}
{{- /* RBAC cannot grant one field. With the others, the operator could have any object sent anywhere. */}}
{{- $name := include "jobledger.globalName" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations]
        resourceNames: [{{ quote $name }}]
        operations: [UPDATE]
  matchConditions:
    - name: the-operator
      expression: request.userInfo.username == {{ include "jobledger.user" . }}
  validations:
    - message: the jobledger operator may change only caBundle
      reason: Forbidden
      expression: >-
        has(object.webhooks) &&
        {{- range list "labels" "annotations" "ownerReferences" "finalizers" }}
        object.metadata.?{{ . }} == oldObject.metadata.?{{ . }} &&
        {{- end }}
        {{- range list "clientConfig.?service" "clientConfig.?url" "rules" "namespaceSelector" "objectSelector" "matchConditions" "matchPolicy" "failurePolicy" "reinvocationPolicy" "sideEffects" "timeoutSeconds" "admissionReviewVersions" }}
        object.webhooks.map(w, w.?{{ . }}) == oldObject.webhooks.map(w, w.?{{ . }}) &&
        {{- end }}
        object.webhooks.map(w, w.name) == oldObject.webhooks.map(w, w.name)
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
