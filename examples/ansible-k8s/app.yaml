# As in many published manifests, the Deployment comes before the Job that makes its Secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: localhost/busybox:1
          command: [httpd, -f, -p, "8080", -h, /tmp]
          envFrom:
            - secretRef:
                name: session-key
---
apiVersion: batch/v1
kind: Job
metadata:
  name: make-key
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: make-key
      containers:
        - name: make-key
          # Any image with Python.
          image: localhost/jobledger:dev
          env:
            - name: KEY_BYTES
              value: "16"
          command:
            - python3
            - -c
            - |
              import json, os, pathlib, secrets, ssl, urllib.request
              size = int(os.environ["KEY_BYTES"])
              account = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
              server = "https://{KUBERNETES_SERVICE_HOST}:{KUBERNETES_SERVICE_PORT}".format(**os.environ)
              path = f"/api/v1/namespaces/{(account / 'namespace').read_text()}/secrets/session-key"
              secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "session-key"}}
              secret["stringData"] = {"KEY": secrets.token_hex(size)}
              headers = {
                  "Authorization": f"Bearer {(account / 'token').read_text()}",
                  "Content-Type": "application/apply-patch+yaml",
              }
              request = urllib.request.Request(
                  f"{server}{path}?fieldManager=make-key", json.dumps(secret).encode(), headers, method="PATCH"
              )
              urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account / "ca.crt"))
              print(f"made a key of {size} bytes")
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: make-key
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: make-key
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [session-key]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: make-key
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: make-key
subjects:
  - kind: ServiceAccount
    name: make-key
