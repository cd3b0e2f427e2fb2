"""Mirroring each run onto the delegated Jobs that wait for it, in the terms that deployers read."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.engine.actions import MirrorResult, Step, WakeAt
from jobledger.core.engine.delegation.pinning import account_of
from jobledger.core.engine.delegation.turns import PATIENCE, has_lost_its_account
from jobledger.core.engine.observed import Observed, Refusal
from jobledger.core.engine.reporting.stand_ins import ending
from jobledger.core.engine.requests import DEPLOY_TIME
from jobledger.core.ledger import Reason, Run, State
from jobledger.core.ledger.codec import timestamp
from jobledger.core.manifest.tree import Tree, dig
from jobledger.core.models import updated
from jobledger.core.resources.delegated import DelegatedJob

# With a short TTL, an instant result would take the Job away before its deployer had begun to watch.
_TIME_TO_WATCH = timedelta(seconds=3)
_MOST_PODS = 2**31 - 1


def steps(observed: Observed, now: datetime) -> Iterator[Step]:
    for request in observed.waiting:
        if run := observed.ledger.run_for(request.uid):
            yield from _answer(request, run, now) if run.state.is_over else _progress(request, run, now)
        elif request.pin and not request.resource:
            problem = request.pin.problem or f"its annotation {keys.PINNED} has been edited; deploy it again"
            yield from _answer(request, _failure(Reason.INVALID_SPEC, problem), now)
        elif observed.resource and not observed.request:
            yield from _name_taken(request, observed.resource.kind, now)


def refusals(observed: Observed, trouble: Refusal, now: datetime) -> Iterator[Step]:
    """With no ledger to rely on there is no result to wait for. It may be mended while a copy is under way."""
    copies = [job for job in observed.present_jobs if job.copy_of and not (job.is_sealed or job.is_held)]
    is_awaited = any(now < ((job.verdict and job.verdict.at) or now) + PATIENCE for job in copies)
    for request in observed.waiting:
        if not (request.job.started and is_awaited):
            ran = "".join(f"; Job {job.meta.name} has run" for job in copies if request.job.started)
            yield from _answer(request, _failure(trouble.reason, trouble.message + ran), now)


def _name_taken(request: DelegatedJob, kind: str, now: datetime) -> Iterator[Step]:
    """Its deployer may be about to delete the resource."""
    if now < (due := (request.job.meta.created or now) + DEPLOY_TIME):
        yield WakeAt(due)
    else:
        problem = f"{kind} {request.job.stem} has this name and its ledger; rename one of them, or set {keys.STEM}"
        yield from _answer(request, _failure(Reason.NAME_TAKEN, problem), now)


def _failure(reason: Reason, message: str) -> Run:
    return Run(state=State.FAILED, reason=reason, message=message)


def _progress(request: DelegatedJob, run: Run, now: datetime) -> Iterator[Step]:
    job, active = request.job, int(bool(run.uid))
    if not job.started or job.active_pods != active:
        yield MirrorResult(job, {"startTime": timestamp(job.started or now), "active": active})


def _answer(request: DelegatedJob, run: Run, now: datetime) -> Iterator[Step]:
    job, ttl = request.job, dig(request.manifest, "spec", "ttlSecondsAfterFinished")
    if ttl is not None and now + timedelta(seconds=ttl) < (due := (job.meta.created or now) + _TIME_TO_WATCH):
        yield WakeAt(due)
        return
    if not run.state.is_success and has_lost_its_account(run, request):
        cause = f"ServiceAccount {account_of(request).name} was replaced while it ran; do not make that a hook"
        run = updated(run, message=f"{run.message}; {cause}")
    status = {"startTime": timestamp(job.started or now), "active": 0}
    yield MirrorResult(job, status | ending(run, timestamp(max(now, job.started or now))) | _counts(request, run))


def _counts(request: DelegatedJob, run: Run) -> Tree:
    """Helm 3 waits for a plain Job by its counts alone."""
    job = request.job
    if run.state.is_success:
        return {"succeeded": job.completions}
    return {"failed": max(run.failures, 1 if job.is_hook else min(job.backoff_limit + 1, _MOST_PODS))}
