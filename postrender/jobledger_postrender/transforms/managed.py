"""`--managed`: a plain Job becomes a ManagedJob, which the operator runs, and a stand-in, which deployers await."""

from collections.abc import Iterator

from jobledger.core import keys
from jobledger.core.identity.rendering import request_for
from jobledger.core.manifest import kueue
from jobledger.core.manifest.patch import Operation, apply, discard, merge
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger_postrender.model.job import Job
from jobledger_postrender.transforms.identity import Identity
from jobledger_postrender.transforms.stamp import drop_sync_options

# What these say is between the deployer and the object that it applies. On a run they would cause pruning.
_DEPLOYERS = ("helm.sh", "argocd.argoproj.io", "fluxcd.io", "config.kubernetes.io", "config.k8s.io", "jobledger.dev")

# **Frozen**: it is immutable in every stand-in that exists. The gate keeps a pod from starting even on a
# cluster that ignores `managedBy`, and the rest is for admission policies.
_STAND_IN_SPEC: Tree = {
    "managedBy": keys.OPERATOR,
    # Without `completions`, Helm 3 reports success at once. It reports a failure only past `backoffLimit`.
    "completions": 1,
    "backoffLimit": 0,
    "template": {
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "schedulingGates": [{"name": keys.PREFIX + "stand-in"}],
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [
                {
                    "name": "stand-in",
                    "image": "jobledger-stand-in:never-runs",
                    "imagePullPolicy": "Never",
                    "resources": {"limits": {"cpu": "1m", "memory": "1Mi"}},
                    "securityContext": {
                        "allowPrivilegeEscalation": False,
                        "capabilities": {"drop": ["ALL"]},
                        "readOnlyRootFilesystem": True,
                    },
                }
            ],
        }
    },
}


def manage(job: Job, identity: Identity) -> None:
    if not job.is_resource:
        job.manifest.apply("make a ManagedJob", _into_resource(job))
    job.manifest.apply("instruct the operator", _instructions(job, identity))


def _into_resource(job: Job) -> Iterator[Operation]:
    value = job.manifest.value
    own = mapping(value, "metadata")
    annotations = {key: entry for key, entry in job.manifest.annotations.items() if not _is_for_deployer(key)}
    labels = {key: entry for key, entry in mapping(own, "labels").items() if not _is_for_deployer(key)}
    metadata = {field: part for field, part in (("labels", labels), ("annotations", annotations)) if part}
    yield Operation("replace", ("apiVersion",), keys.API_VERSION)
    yield Operation("replace", ("kind",), "ManagedJob")
    template = ({"metadata": metadata} if metadata else {}) | {"spec": job.spec}
    yield Operation("replace", ("spec",), {"jobTemplate": template})
    yield from discard(value, (), "status")
    yield from merge(value, ("metadata",), {"name": job.stem})
    yield from discard(value, ("metadata",), "generateName")


def _instructions(job: Job, identity: Identity) -> Iterator[Operation]:
    """Hand over what only the renderer knows. What a hand-written resource says itself stands."""
    value, options = job.manifest.value, job.options
    notes = {} if identity.container_follows_run else {keys.CONTAINER_NAME: "keep"}
    if options.main_container or options.sidecars:
        notes[keys.MAIN_CONTAINER] = identity.container
    if not options.log_tail:
        notes[keys.LOG_TAIL] = "false"
    yield from merge(value, ("spec", "jobTemplate", "metadata", "annotations"), notes)
    policies = job.policies
    if "schedule" not in policies and "timeZone" in options.policies:  # As when it is a flag.
        del policies["timeZone"]
    yield from merge(value, ("spec",), policies | {"hash": identity.hash})


def stand_in_for(job: Job, identity: Identity) -> Tree:
    """It goes where the Job would have gone, with its labels and its deployer's annotations."""
    own = mapping(job.manifest.value, "metadata")
    annotations = {
        key: entry for key, entry in _unqueued(job.manifest.annotations).items() if not key.startswith(keys.PREFIX)
    }
    annotations |= {keys.HASH: identity.hash, keys.STEM: job.stem}
    if token := text(job.manifest.value, "spec", "rerun"):
        annotations[keys.RERUN] = token
    if request := request_for(job.manifest.value):
        annotations[keys.RENDERED] = request
    place = {"namespace": job.manifest.namespace} if job.manifest.namespace else {}
    labels = _unqueued(mapping(own, "labels")) | {keys.STEM: job.stem}
    metadata = {"name": identity.name, **place, "labels": labels, "annotations": annotations}
    stand_in = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": _STAND_IN_SPEC}
    # An old one that Argo CD may not prune would keep the Application OutOfSync and, if it failed, Degraded.
    return apply(stand_in, drop_sync_options(stand_in, "Force", "Replace", "Prune"))


def _unqueued(marks: Tree) -> Tree:
    """Only the run is queued: a stand-in starts no pod, and would hold quota."""
    return {key: entry for key, entry in marks.items() if not kueue.is_kueues(key)}


def _is_for_deployer(key: str) -> bool:
    domain = key.rpartition("/")[0]
    return any(domain == deployer or domain.endswith("." + deployer) for deployer in _DEPLOYERS)
