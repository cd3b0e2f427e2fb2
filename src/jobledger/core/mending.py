"""What `rerun`, `adopt` and `prune` do to a stem."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from jobledger.core import keys
from jobledger.core.attempts import LONG_AGO
from jobledger.core.engine.launches import is_unfinished
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Job
from jobledger.core.report import Entry
from jobledger.core.runs import Run, State


def check_idle(entry: Entry, verb: str) -> None:
    if job := next(filter(is_unfinished, entry.world.jobs), None):
        raise JobledgerError(
            f"cannot {verb} {entry.stem}: Job {job.meta.name} is unfinished; wait for it, or delete it"
        )


def with_rerun(ledger: Ledger, turn: int, now: datetime) -> Ledger:
    """Ask the operator for another run of the current version. It is in the ledger, so no manifest drifts."""
    current = ledger.current
    if current is None or current.turn != turn:  # Someone was quicker, and one request is enough.
        return ledger
    again = Run(
        hash=current.hash, state=State.PENDING, forced=True, created_at=now, reason="Rerun", message="asked for"
    )
    return ledger.take_up(again).with_outcome(current.hash, State.PENDING)


def with_adoption(ledger: Ledger, version: str, now: datetime) -> Ledger:
    if version in ledger.adopted:
        return ledger
    message = "marked as done; a ManagedJob that asks for this version will not run it"
    note = Run(hash=version, state=State.SKIPPED, reason="Adopted", message=message, created_at=now, finished_at=now)
    return replace(ledger, adopted=(*ledger.adopted, version)).record(note)


def superseded_jobs(entry: Entry) -> Iterator[Job]:
    """Finished Jobs that a newer version has followed. The operator and CronJobs clear up after themselves."""
    world = entry.world
    stamped = [job for job in world.jobs if job.hash and not job.meta.owners and not job.meta.deleted]
    stamped.sort(key=lambda job: job.meta.created or LONG_AGO)
    for job in stamped:
        if job.is_stand_in:
            spec, token = world.spec, job.meta.annotations.get(keys.RERUN, "")
            is_current = world.resource and spec and (job.hash, token) == (world.resource.hash, spec.rerun or "")
        else:
            is_current = not world.resource and job.meta.created == stamped[-1].meta.created
        if job.verdict and not is_current and not job.epoch:
            yield job


def is_orphaned(entry: Entry) -> bool:
    """Whether only its ledger is left. A hook's may be so between deploys, while its release lives on."""
    world = entry.world
    is_readable = entry.status.reason != "UnusableLedger"
    return bool(
        entry.stored and is_readable and not (world.resource or world.cron_job or world.jobs or world.ledger.adopted)
    )
