apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
  labels:
    {{- include "shop.labels" . | nindent 4 }}
  {{- if .Values.web.afterMigration }}
  annotations:
    jobledger.dev/after: {{ .Release.Name }}-migrate
  {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "shop.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: web
  template:
    metadata:
      labels:
        {{- include "shop.labels" . | nindent 8 }}
        app.kubernetes.io/component: web
    spec:
      automountServiceAccountToken: false
      # As PID 1 this server ignores SIGTERM, and it has nothing to drain.
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          {{- include "shop.container" . | nindent 10 }}
          command: [python3, -m, http.server, --directory, /srv, "8080"]
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            tcpSocket:
              port: http
            periodSeconds: 2
