"""The Job of a delegated run. Its pods pass for those of the delegated Job, and go when that goes."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Job
from jobledger.core.engine.actions import DeleteJob, Read, Step, WakeAt
from jobledger.core.engine.launching import unstarted
from jobledger.core.engine.launching.owners import owned_by_job
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.ledger import Run
from jobledger.core.manifest import patch
from jobledger.core.manifest.tree import Tree

# A deployer that gives up deletes the hook's account. A retry within this time brings it back.
TIME_WITHOUT_ACCOUNT = timedelta(seconds=60)
_LABELS = ("template", "metadata", "labels")


def selecting(spec: Tree, job_name: str, suffix: str) -> Tree:
    """Only with a selector of its own may a Job's pods bear another's name. One used before would adopt orphans."""
    labels = dict.fromkeys(keys.JOB_NAME_LABELS, names.shorten(job_name, names.JOB_NAME_LIMIT)) | {keys.COPY: suffix}
    spec = patch.apply(spec, patch.merge(spec, _LABELS, labels))
    return spec | {"manualSelector": True, "selector": {"matchLabels": {keys.COPY: suffix}}}


def uid_labels(job: Job) -> Tree:
    """Kubernetes leaves them out under such a selector. They can be set until the Job has started."""
    return {"template": {"metadata": {"labels": dict.fromkeys(keys.JOB_UID_LABELS, job.meta.uid)}}}


def owners(job: Job, observed: Observed) -> list[Tree]:
    """The delegated Jobs that it is the run of."""
    runs = ((each, observed.ledger.run_for(each.uid)) for each in observed.requests)
    return [owned_by_job(each.job.meta) for each, run in runs if run and run.uid == job.meta.uid]


def surplus(observed: Observed) -> Iterator[Step]:
    """`kubectl logs job/NAME` would pick an earlier run's pod, and Helm would print them all."""
    copies = [job for job in observed.present_jobs if job.copy_of and not job.meta.deleted]
    for job in copies:
        later = (each for each in copies if each.selected_by == job.selected_by and each.ordinal > job.ordinal)
        if job.is_sealed and any(later):
            yield DeleteJob("prune", job)


def without_account(job: Job, run: Run, observed: Observed, now: datetime) -> Iterator[Step]:
    """With no account it can start no pod, and would hold up its stem for ever."""
    if run.reason != "FailedCreate" or keys.STOPPED in job.meta.annotations or not job.account:
        return
    ends = (attempt.finished_at or LONG_AGO for attempt in run.attempts)
    asked = (each.job.meta.created or LONG_AGO for each in observed.waiting if each.uid in run.requests)
    if now < (due := max([job.started or now, *ends, *asked]) + TIME_WITHOUT_ACCOUNT):
        yield WakeAt(due)
    elif (account := Read("ServiceAccount", job.account)) not in observed.objects:
        yield account
    elif observed.objects[account] is None:
        yield unstarted.stop(job, f"ServiceAccount {job.account} does not exist; if it is a hook, make it none")
