image:
  # -- Where you pushed the image that the Dockerfile builds.
  repository: localhost/jobledger
  # -- Defaults to the chart's appVersion.
  tag: ""
  # -- Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# -- One replica acts and the others stand by. A second one also keeps watch for hooks during a restart.
replicaCount: 1

# -- The namespaces to serve, which must exist. If empty, all of them, under a ClusterRole.
watchNamespaces: []

crds:
  # -- Turn this off in all but one release of a cluster. The CRDs outlive an uninstall.
  install: true

rbac:
  create: true
  # -- Let the built-in view, edit and admin roles cover jobledger's resources, as they cover Jobs.
  aggregate: true
  # -- Let the operator give a pod access to its own record. AnsibleJobs and ansibleCallback need this.
  ansible: true
serviceAccount:
  create: true
  # -- Defaults to the release's full name.
  name: ""
  annotations: {}

leaderElection:
  # -- Without it every replica acts. That wastes requests, but nothing runs twice.
  enabled: true

# -- How many stems are reconciled at a time.
workers: 8
# -- debug, info, warning or error.
logLevel: info

metrics:
  # -- The port for metrics and probes.
  port: 8080
  # -- Needs the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    labels: {}

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

nameOverride: ""
fullnameOverride: ""
podAnnotations: {}
podLabels: {}
extraEnv: []
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
