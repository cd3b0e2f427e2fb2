"""Every label and annotation that jobledger writes or reads. Ours are public API."""

PREFIX = "jobledger.dev/"

# Annotations on a Job or CronJob.
HASH = PREFIX + "hash"
STEM = PREFIX + "stem"
LOG_TAIL = PREFIX + "log-tail"
ORIGINAL_NAME = PREFIX + "original-name"
PATCHED = PREFIX + "patched"

# Labels.
VERSION = PREFIX + "version"
LEDGER = PREFIX + "ledger"
INSTANCE = "app.kubernetes.io/instance"
JOB_NAME = "batch.kubernetes.io/job-name"
JOB_NAME_LABELS = ("job-name", JOB_NAME)

# The deployers' annotations.
HELM_HOOK = "helm.sh/hook"
HELM_HOOK_WEIGHT = "helm.sh/hook-weight"
HELM_HOOK_DELETE_POLICY = "helm.sh/hook-delete-policy"
HELM_FILENAME = "postrenderer.helm.sh/postrender-filename"
ARGO_HOOK = "argocd.argoproj.io/hook"
ARGO_HOOK_DELETE_POLICY = "argocd.argoproj.io/hook-delete-policy"
ARGO_SYNC_WAVE = "argocd.argoproj.io/sync-wave"
HELM_RELEASE = "meta.helm.sh/release-name"
