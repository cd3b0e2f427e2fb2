"""What `rerun`, `adopt` and `prune` do to a stem."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from jobledger.core.cluster.objects import LONG_AGO, Job
from jobledger.core.engine.requests import wanted_stand_ins
from jobledger.core.errors import JobledgerError
from jobledger.core.identity import names
from jobledger.core.ledger.ledger import Ledger
from jobledger.core.ledger.runs import Run
from jobledger.core.ledger.states import Reason, State
from jobledger.core.models import updated
from jobledger.core.views.entries import Entry


def check_idle(entry: Entry, verb: str) -> None:
    if job := next((job for job in entry.observed.jobs if job.is_unfinished), None):
        raise JobledgerError(
            f"cannot {verb} {entry.stem}: Job {job.meta.name} is unfinished; wait for it, or delete it"
        )


def check_adoptable(entry: Entry, version: str) -> None:
    """A resource decides for itself, except where it says that only a person can know."""
    if (resource := entry.observed.resource) is None:
        return
    if entry.status.reason not in (Reason.LEDGER_MISSING, Reason.NEVER_SUCCEEDED):
        raise JobledgerError(
            f"{entry.kind} {entry.stem} exists, and has decided already; adopt before deploying with --managed"
        )
    if version != resource.hash:
        raise JobledgerError(f"{entry.kind} {entry.stem} asks about version {resource.hash}; pass that as --hash")


def with_rerun(ledger: Ledger, ordinal: int, now: datetime) -> Ledger:
    """Ask the operator for another run of the current version. It is in the ledger, so no manifest drifts."""
    current = ledger.current
    # Someone may have been quicker, and one request is enough.
    if current is None or current.ordinal != ordinal or not current.state.is_over:
        return ledger
    again = Run(
        hash=current.hash, state=State.PENDING, forced=True, created_at=now, reason="Rerun", message="asked for"
    )
    return ledger.enqueue(again).with_outcome(current.hash, State.PENDING)


def with_adoption(ledger: Ledger, version: str, now: datetime) -> Ledger:
    if version in ledger.adopted:
        return ledger
    message = "marked as done; a ManagedJob that asks for this version will not run it"
    note = Run(hash=version, state=State.SKIPPED, reason="Adopted", message=message, created_at=now, finished_at=now)
    return updated(ledger, adopted=(*ledger.adopted, version)).record(note)


def superseded_jobs(entry: Entry, deployed: Collection[str] = ()) -> Iterator[Job]:
    """Finished Jobs that are not current. The operator and CronJobs clear up after themselves.

    `deployed` are the names in the manifests, if known. A plain Job's presence is all that keeps it from running
    again, and applying an earlier one anew leaves no trace. So only the manifests can tell which is current, except
    among Jobs that get a new name at every deploy. Of those the newest stays, and so does the last to complete.
    """
    awaited = wanted_stand_ins(entry.observed)
    stamped = [
        job for job in entry.observed.jobs if job.hash and not (job.meta.owners or job.meta.deleted or job.epoch)
    ]
    plain = [job for job in stamped if not job.is_stand_in]
    completed = [job for job in plain if job.verdict and job.verdict.succeeded]
    reusable = [job for job in plain if not _is_named_afresh(job)]
    kept = [job for job in stamped if job.meta.name in deployed] or [*reusable, *_newest(plain), *_newest(completed)]
    for job in stamped:
        if job.verdict and job not in awaited and job not in kept:
            yield job


def is_undecided(entry: Entry, deployed: Collection[str] = ()) -> bool:
    """Whether it has Jobs to spare, which only the current manifests could tell from the current one."""
    if any(job.meta.name in deployed for job in entry.observed.jobs):
        return False
    sure = list(superseded_jobs(entry))
    return any(
        job not in sure
        for newest in _newest(list(entry.observed.jobs))
        for job in superseded_jobs(entry, [newest.meta.name])
    )


def _is_named_afresh(job: Job) -> bool:
    """Whether each deploy draws another name. Argo CD makes up its hooks' names in its own way."""
    suffix = job.meta.name.removeprefix(f"{job.stem}-")
    if suffix in (job.meta.name, job.hash):
        return False
    return job.is_hook or bool(re.fullmatch(f"[{names.RANDOM_ALPHABET}]{{5}}", suffix))


def _newest(jobs: list[Job]) -> list[Job]:
    """Several, since times are in whole seconds."""
    latest = max((job.meta.created or LONG_AGO for job in jobs), default=None)
    return [job for job in jobs if (job.meta.created or LONG_AGO) == latest]


def is_orphaned(entry: Entry) -> bool:
    """Whether only its ledger is left. A hook's may be so between deploys, while its release lives on."""
    observed = entry.observed
    is_readable = entry.status.reason != "UnusableLedger"
    return bool(
        entry.stored
        and is_readable
        and not (observed.resource or observed.cron_job or observed.jobs or observed.ledger.adopted)
    )


class Owners(NamedTuple):
    """The Helm releases that a ledger may belong to."""

    names: list[str]
    are_all: bool


def owners(entry: Entry) -> Owners:
    """Only a plain Job's run has the name that Helm gave, and an old one may lack it. Any other has a label at best.

    Charts put what they like in that label, so it can show that a release is the owner, but not that none is.
    """
    runs = [run for run in entry.observed.ledger.runs if run.uid]
    found = sorted({entry.release, *(run.release for run in runs)} - {""})
    return Owners(found, are_all=bool(runs and runs[-1].release and not runs[-1].hook))
