"""`schedule`: an owned CronJob starts the runs, and they are recorded like any other Job of the stem."""

from collections.abc import Iterator

from jobledger.core import keys
from jobledger.core.cluster.objects import CronJob
from jobledger.core.engine.actions import ApplyCronJob, DeleteCronJob, Step
from jobledger.core.engine.launching.owners import owned_by
from jobledger.core.engine.launching.run_job import job_for
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.identity.hashing import digest
from jobledger.core.ledger import Run
from jobledger.core.manifest.tree import Tree
from jobledger.core.resources import Resource, Spec

# Ends the digest in `keys.APPLIED` while it is the resource that suspends the schedule.
_SUSPENDED = "-suspended"


def cron_job_name(stem: str) -> str:
    return names.shorten(stem, names.CRONJOB_NAME_LIMIT)


def is_in_force(run: Run, observed: Observed) -> bool:
    """Whether the CronJob runs this version already, though perhaps not yet as the resource now says."""
    spec, cron_job = observed.spec, observed.cron_job
    if not (spec and spec.schedule and cron_job) or spec.satisfied_by:
        return False
    return (cron_job.hash, cron_job.meta.annotations.get(keys.EPOCH)) == (run.hash, run.epoch)


def is_in_place(run: Run, observed: Observed) -> bool:
    if not (observed.resource and observed.spec and observed.spec.schedule and observed.cron_job):
        return False
    wanted: str = _cron_job(observed.resource, observed.spec, run, observed)["metadata"]["annotations"][keys.APPLIED]
    return observed.cron_job.meta.annotations.get(keys.APPLIED) == wanted


def apply(resource: Resource, spec: Spec, run: Run, observed: Observed) -> ApplyCronJob:
    body = _cron_job(resource, spec, run, observed)
    if observed.cron_job:
        body["metadata"]["resourceVersion"] = observed.cron_job.meta.version
        # Unless the resource says, a suspension by hand stands.
        was_asked_for = observed.cron_job.meta.annotations.get(keys.APPLIED, "").endswith(_SUSPENDED)
        body["spec"].setdefault("suspend", observed.cron_job.suspended and not was_asked_for)
    return ApplyCronJob(body)


def steps(observed: Observed) -> Iterator[Step]:
    """Stop a schedule that is no longer asked for. Its running Job goes on, once it has a second owner."""
    spec, run = observed.spec, observed.ledger.current
    unfinished = (job for job in observed.present_jobs if job.is_scheduled and not (job.verdict or job.is_sealed))
    if any(job.meta.owner("CronJob") and not (job.meta.owner("ConfigMap") or job.meta.deleted) for job in unfinished):
        return
    if observed.cron_job and spec and not _is_wanted(observed.cron_job, spec, run):
        yield DeleteCronJob(observed.cron_job)


def _is_wanted(cron_job: CronJob, spec: Spec, run: Run | None) -> bool:
    """Cancelling a version that waits leaves the schedule of the one before."""
    has_ended = run and run.state.is_over and not (run.cancelled and run.hash != cron_job.hash)
    return bool(spec.schedule) and not (spec.satisfied_by or has_ended)


def _cron_job(resource: Resource, spec: Spec, run: Run, observed: Observed) -> Tree:
    name = cron_job_name(resource.meta.name)
    template = job_for(resource, spec, run, name, observed)
    # The CronJob removes a Job past its limit at once, perhaps before we have seen it end.
    kept = max(spec.history_limit, 1)
    cron_spec = {
        "schedule": spec.schedule,
        # Otherwise the controller manager's zone applies, which we cannot know.
        "timeZone": spec.time_zone or "Etc/UTC",
        "concurrencyPolicy": "Forbid",
        "successfulJobsHistoryLimit": kept,
        "failedJobsHistoryLimit": kept,
        "jobTemplate": template,
    } | ({} if spec.suspend is None else {"suspend": spec.suspend})
    stamp = {key: template["metadata"]["annotations"][key] for key in (keys.HASH, keys.STEM, keys.EPOCH)}
    metadata = {
        "namespace": resource.meta.namespace,
        "name": name,
        "labels": template["metadata"]["labels"],
        "annotations": stamp | {keys.APPLIED: digest([cron_spec, resource.meta.uid]) + _SUSPENDED * bool(spec.suspend)},
        "ownerReferences": [owned_by(resource)],
    }
    return {"metadata": metadata, "spec": cron_spec}
