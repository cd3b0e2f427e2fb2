apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector: {app: app}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  annotations:
    jobledger.dev/after: migrate
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app, version: {{ quote .Values.version }}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          image: localhost/busybox:1
          command: [sh, -c, 'printf {{ .Values.version }} >/www/version && exec httpd -f -p 8080 -h /www']
          # The app itself meets the restricted Pod Security level, so only its gate could fall short.
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: www, mountPath: /www}
      volumes:
        - {name: www, emptyDir: {}}
