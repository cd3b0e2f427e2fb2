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
  # -- How many stems get series of their own, up to seven each. Those in trouble come first.
  maxStems: 1000
  # -- The alerts of docs/runbook.md. Needs the Prometheus operator's CRDs.
  prometheusRule:
    enabled: false
    labels: {}
    # -- Labels for every alert.
    alertLabels: {}
    # -- The names of alerts to leave out.
    disabled: []
    # -- Label matchers that find this operator's series. Defaults to its namespace, and the ServiceMonitor's job.
    selector: ""
    # -- Where you serve the runbook. Each alert adds its own anchor.
    runbookUrl: docs/runbook.md
    # -- How long a run may be waiting, pending, failing or in error.
    stuckSeconds: 1800
    # -- How long a run may take.
    runningSeconds: 7200
    # -- How late a scheduled run may be.
    overdueSeconds: 900
    # -- How long a version may await approval.
    approvalSeconds: 900
    # -- How long no replica may lead.
    downSeconds: 300
    # -- How long a failure alerts if its release may be gone: a hook's, or that of a Job that has been deleted.
    hookFailureSeconds: 86400
  # -- A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    # -- Defaults to grafana_dashboard: "1".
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
