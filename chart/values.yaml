image:
  # -- Where you pushed the image that the Dockerfile builds.
  repository: localhost/jobledger
  # -- Defaults to the chart's appVersion.
  tag: ""
  # -- Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# -- One replica acts and the others stand by. All serve the webhook, without which no Job can be delegated.
replicaCount: 2

delegation:
  # -- Protect the Jobs of namespaces labelled jobledger.dev/delegate=true. This takes cluster-scoped objects and
  # rights, so `auto` means true unless watchNamespaces is set or rbac.create is false.
  enabled: auto
  # -- The webhook's port in the pod, which the API server must be able to reach.
  port: 8443
  # -- How long a replica goes on serving the webhook once it is told to stop.
  shutdownSeconds: 5
  # -- How long an uninstall waits for unfinished delegated Jobs before it fails them.
  drainSeconds: 60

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
