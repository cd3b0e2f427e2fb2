{{- $delegation := include "jobledger.delegation" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "jobledger.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobledger.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "jobledger.selector" . | nindent 6 }}
  # The new pod is watching before the old one stops, so that no hook goes unseen during an upgrade.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- merge (include "jobledger.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "jobledger.serviceAccount" . | quote }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add 10 (ternary $delegation.shutdownSeconds 0 $delegation.enabled) }}
      {{- include "jobledger.placement" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- else }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "jobledger.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      {{- end }}
      containers:
        - name: operator
          image: {{ include "jobledger.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [jobledger-operator]
          args:
            - {{ printf "--image=%s" (include "jobledger.image" .) | quote }}
            - --port={{ .Values.metrics.port }}
            {{- if hasKey .Values.metrics "maxStems" }}
            - --max-stems={{ int64 .Values.metrics.maxStems }}
            {{- end }}
            - --workers={{ .Values.workers }}
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.leaderElection.enabled }}
            - --lease={{ include "jobledger.fullname" . }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if $delegation.enabled }}
            - --webhook={{ include "jobledger.globalName" . }}
            - --webhook-host={{ include "jobledger.fullname" . }}-webhook.{{ .Release.Namespace }}.svc
            - --webhook-port={{ $delegation.port }}
            - --shutdown-seconds={{ $delegation.shutdownSeconds }}
            {{- end }}
          env:
            # Otherwise each thread grows a heap of its own.
            - {name: MALLOC_ARENA_MAX, value: "2"}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            {{- if $delegation.enabled }}
            - {name: webhook, containerPort: {{ $delegation.port }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
