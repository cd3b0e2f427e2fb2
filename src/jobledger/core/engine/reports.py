"""What pods have put in their record, taken into the ledger.

A record only explains. Whether a run succeeded is always for its Job's condition to say.
"""

from dataclasses import replace

from jobledger.core.ansible import record
from jobledger.core.ansible.progress import Progress
from jobledger.core.engine.equipment import job_to_attach
from jobledger.core.engine.world import World
from jobledger.core.excerpts import one_line
from jobledger.core.ledger import Ledger
from jobledger.core.model import updated
from jobledger.core.runs import Run
from jobledger.core.states import State


def explained(run: Run, world: World) -> Run:
    if world.record and (play := world.record.play(run)):
        return updated(run, troubled=play.is_troubled)
    if (progress := progress_of(run, world)) is None or not progress.message:
        return run
    if run.state is State.RUNNING and not progress.is_over:
        return updated(run, message=one_line(f"running: {progress.message}"))
    has_failed = progress.is_over and progress.result.failed
    if progress.is_over and run.state is (State.FAILED if has_failed else State.COMPLETED):
        return updated(run, reason=progress.reason or run.reason, message=one_line(progress.message))
    return run


def with_attachment(ledger: Ledger, world: World) -> Ledger:
    """A `tower_job_id` is spent once a runner has found that job. Until then, a rerun must not launch another."""
    wanted = world.resource and job_to_attach(world.resource, world)
    progress = progress_of(ledger.last_launched, world)
    is_found = progress and progress.job and str(progress.job.id) == wanted
    return replace(ledger, attached=wanted) if wanted and is_found else ledger


def progress_of(run: Run | None, world: World) -> Progress | None:
    return world.record.progress(record.name_of(run)) if world.record and run and run.uid else None
