{{- if .Values.waiterImage }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: web
rules:
  - {apiGroups: [batch], resources: [jobs], resourceNames: [migrate], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects:
  - {kind: ServiceAccount, name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      serviceAccountName: web
      terminationGracePeriodSeconds: 0
      initContainers:
        - name: wait
          image: {{ .Values.waiterImage }}
          args: [job/migrate]
          command:
            - python3
            - -c
            - |
              import json, os, pathlib, ssl, sys, time, urllib.request
              account = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
              host = "{KUBERNETES_SERVICE_HOST}:{KUBERNETES_SERVICE_PORT}".format(**os.environ)
              name = sys.argv[1].partition("/")[2]
              request = urllib.request.Request(
                  f"https://{host}/apis/batch/v1/namespaces/{{ .Release.Namespace }}/jobs/{name}",
                  headers={"Authorization": "Bearer " + (account / "token").read_text()},
              )
              trust = ssl.create_default_context(cafile=account / "ca.crt")
              while True:
                  try:
                      if json.load(urllib.request.urlopen(request, context=trust))["status"].get("succeeded"):
                          break
                  except OSError as error:
                      print(error, flush=True)
                  time.sleep(0.5)
      containers:
        - name: web
          image: localhost/busybox:1
          command: [sh, -c, 'echo started >>/executions/log; exec sleep 3600']
          volumeMounts:
            - {name: executions, mountPath: /executions}
      volumes:
        - name: executions
          hostPath: {path: {{ quote .Values.hostPath }}, type: Directory}
{{- end }}
