"""What pods have put in their record, taken into the ledger.

A record only explains. Whether a run succeeded is always for its Job's condition to say.
"""

from jobledger.core.ansible import record
from jobledger.core.ansible.progress import Progress
from jobledger.core.engine.launching.run_resources import job_to_attach
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.models import updated
from jobledger.core.text.excerpts import one_line


def explained(run: Run, observed: Observed) -> Run:
    if observed.record and (play := observed.record.play(run)):
        return updated(run, troubled=play.is_troubled)
    if (progress := progress_of(run, observed)) is None or not progress.message:
        return run
    if run.state is State.RUNNING and not progress.is_over:
        return updated(run, message=one_line(f"running: {progress.message}"))
    has_failed = progress.is_over and progress.result.failed
    if progress.is_over and run.state is (State.FAILED if has_failed else State.COMPLETED):
        return updated(run, reason=progress.reason or run.reason, message=one_line(progress.message))
    return run


def with_attachment(ledger: Ledger, observed: Observed) -> Ledger:
    """A `tower_job_id` is spent once a runner has found that job. Until then, a rerun must not launch another."""
    wanted = observed.resource and job_to_attach(observed.resource, observed)
    progress = progress_of(ledger.last_launched, observed)
    is_found = progress and progress.job and str(progress.job.id) == wanted
    return updated(ledger, attached=wanted) if wanted and is_found else ledger


def progress_of(run: Run | None, observed: Observed) -> Progress | None:
    return observed.record.progress(record.name_of(run)) if observed.record and run and run.uid else None
