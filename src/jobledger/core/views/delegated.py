"""Which run a delegated Job is shown as. It is tied to its run by UID, so an earlier deploy's never speaks for it."""

from dataclasses import replace
from datetime import datetime

from jobledger.core.cluster.objects import LONG_AGO, Job
from jobledger.core.engine.delegation.turns import is_to_run_afresh
from jobledger.core.engine.observed import Observed
from jobledger.core.engine.reporting.compute_status import status_of
from jobledger.core.ledger import Ledger, Reason, Run, State
from jobledger.core.models import updated
from jobledger.core.resources import Status
from jobledger.core.resources.delegated import DelegatedJob
from jobledger.core.text.excerpts import one_line


def last_run(ledger: Ledger) -> Run | None:
    """The newest run that a Job had or asked for, which a note of an adoption is not."""
    return next((run for run in reversed(ledger.runs) if run.uid or run.requests), None)


def newest_request(observed: Observed) -> DelegatedJob | None:
    """The delegated Job that speaks for the stem. One that has ended does not, once another Job has come after it."""
    if observed.resource or not observed.requests:
        return None
    if observed.waiting:
        return observed.waiting[-1]
    last = last_run(observed.ledger)
    if own := [each for each in observed.requests if last and each.uid in last.requests]:
        return own[-1]
    request = observed.requests[-1]
    return None if last and (last.created_at or LONG_AGO) > (request.job.meta.created or LONG_AGO) else request


def told(request: DelegatedJob, observed: Observed, now: datetime) -> tuple[Status, Run | None]:
    """Its status, and its run once it has one."""
    run = _run_of(request, observed.ledger)
    return status_by(run or _unheard(request, observed), observed, now), run


def status_by(run: Run, observed: Observed, now: datetime) -> Status:
    """The stem's status, with that run for its latest."""
    others = (each for each in observed.ledger.runs if each is not run)
    ledger = updated(observed.ledger, runs=(*others, run), current_ordinal=run.ordinal)
    return status_of(replace(observed, ledger=ledger), now)


def as_answered(job: Job) -> Run | None:
    """What a delegated Job's own condition says of its run."""
    if (verdict := job.verdict) is None:
        return None
    success = State.SKIPPED if verdict.reason == Reason.ALREADY_COMPLETED else State.COMPLETED
    return updated(
        _asked_by(DelegatedJob(job)),
        state=success if verdict.succeeded else State.FAILED,
        reason=verdict.reason,
        message=one_line(verdict.message),
        finished_at=verdict.at,
    )


def _run_of(request: DelegatedJob, ledger: Ledger) -> Run | None:
    run, answer = ledger.run_for(request.uid), as_answered(request.job)
    if answer is None:
        return None if run and is_to_run_afresh(run, request) else run
    # The ledger is listed before the Job, so it may be behind. Only a rerun comes after the Job's end.
    is_current = run and (run.forced or (run.state.is_over and run.state.is_success == answer.state.is_success))
    return run if is_current else answer


def _unheard(request: DelegatedJob, observed: Observed) -> Run:
    due = observed.ledger.current
    if request.resource and due and due.is_due and any(each.uid in due.requests for each in observed.waiting):
        return _asked_by(request).moved(Reason.QUEUED, f"its turn comes after version {due.hash}")
    why = f"the operator has not taken up Job {request.job.meta.name}; check that it runs and serves this namespace"
    return _asked_by(request).moved(Reason.UNSEEN, why)


def _asked_by(request: DelegatedJob) -> Run:
    job = request.job
    return Run(
        state=State.PENDING,
        hash=request.pin.hash if request.pin else "",
        created_at=job.meta.created,
        hook=job.is_hook,
        requests={request.uid: job.meta.name},
    )
