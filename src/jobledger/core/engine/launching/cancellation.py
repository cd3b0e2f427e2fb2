"""Ending a run that someone has cancelled. Whatever waits on it hears of that only once it has stopped."""

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.actions import DeleteJob, Step
from jobledger.core.engine.launching import unstarted
from jobledger.core.ledger import Reason, Run, State


def steps(job: Job, run: Run) -> list[Step]:
    """A Job fails by its deadline only after its pods have gone. One that is suspended has no deadline."""
    if job.suspended:
        return [DeleteJob("cancel", job, if_unchanged=True)]
    return [] if keys.STOPPED in job.meta.annotations else [unstarted.stop(job, run.cancelled)]


def ended(run: Run) -> Run:
    """The run, bearing its cancellation once its Job has failed or gone. A success that came first stands."""
    return (
        run.moved(Reason.CANCELLED, run.cancelled) if run.cancelled and run.state in (State.FAILED, State.LOST) else run
    )
