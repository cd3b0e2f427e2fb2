"""Someone deleted the ledger. The status, the Jobs and the stand-in that are left know enough to run nothing again."""

from datetime import datetime

from pydantic import ValidationError

from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Verdict
from jobledger.core.engine.actions import DeleteJob, Step
from jobledger.core.engine.history.pod_reports import explained
from jobledger.core.engine.observed import Observed, Refusal
from jobledger.core.engine.requests import wanted_stand_ins
from jobledger.core.identity.hashing import digest
from jobledger.core.ledger import Ledger, Reason, Run, State
from jobledger.core.ledger.outcome import outcome
from jobledger.core.manifest.tree import Tree
from jobledger.core.models import updated
from jobledger.core.resources import Resource, Status

_VERSIONS_IN_STATUS = 50
_GIST = {
    *("hash", "state", "reason", "exit_code", "k8s_job", "last_run", "completion_time"),
    *("schedule", "next_run", "reconcile_status", "create_event_succeeded", "completed_versions"),
}
_NOT_COMPLETIONS = (Reason.REVERTED, Reason.SATISFIED, Reason.IGNORED, Reason.EVENT_NOT_LISTED)


def completed_versions(ledger: Ledger) -> tuple[str, ...] | None:
    completed = tuple(version for version, state in ledger.versions.items() if state is State.COMPLETED)
    return completed[-_VERSIONS_IN_STATUS:] or None


def gist(status: Status) -> Tree | None:
    """What a rebuild needs of a status that is about to be overwritten, as it is when the ledger is damaged."""
    if not status.hash:
        return status.last_known
    return status.model_dump(mode="json", by_alias=True, exclude_none=True, include=_GIST)


def missing_memory(observed: Observed) -> Refusal | None:
    """A resource that has run before, with nothing to say how. Its ledger may be next in a restore."""
    resource = observed.resource
    if resource is None or not _has_lost_its_ledger(observed) or resource.hash in observed.ledger.adopted:
        return None
    if _has_ended_job(resource, observed) or _last_known(resource, observed).hash:
        return None
    adopt = f"jobledger adopt {resource.meta.name} --hash {resource.hash} -n {resource.meta.namespace}"
    return Refusal(
        Reason.LEDGER_MISSING,
        f"it has had a ledger, and nothing tells whether version {resource.hash} has run; restore ConfigMap "
        f"{observed.ledger_name}; or, only if you know that this version has succeeded: {adopt}; "
        f"or remove the annotation {keys.EPOCH}, which runs it, perhaps again",
    )


def discards(observed: Observed) -> list[Step]:
    """The lost ledger may have claimed a held Job, and the request to resume it may still be on its way.

    So it is deleted before anything is rebuilt. If that request wins, the Job counts as launched.
    """
    held = (job for job in observed.present_jobs if job.is_held and not job.meta.deleted)
    is_lost = _has_lost_its_ledger(observed) or (observed.request and not observed.ledger.epoch)
    return [DeleteJob("discard", job, if_unchanged=True) for job in held] if is_lost else []


def _has_lost_its_ledger(observed: Observed) -> bool:
    return bool(observed.resource and observed.resource.epoch and not observed.ledger.epoch)


def _last_known(resource: Resource, observed: Observed) -> Status:
    try:
        status = resource.status if resource.status.hash else Status.model_validate(resource.status.last_known or {})
    except ValidationError:
        status = Status()
    told = next((job.verdict for job in wanted_stand_ins(observed) if job.verdict), None)
    return _as_told(told, resource.hash) if told and not (status.hash or _has_ended_job(resource, observed)) else status


def _has_ended_job(resource: Resource, observed: Observed) -> bool:
    """One that is gone went with all else, so a restore may be under way, whose ledger knows more."""
    return any(
        job.verdict and (job.epoch, job.hash) == (resource.epoch, resource.hash) for job in observed.present_jobs
    )


def _as_told(verdict: Verdict, version: str) -> Status:
    """The status that a stand-in's outcome came from."""
    success = State.SKIPPED if verdict.reason in _NOT_COMPLETIONS else State.COMPLETED
    state = success if verdict.succeeded else State.FAILED
    return Status(hash=version, state=state, reason=verdict.reason, create_event_succeeded=state is State.COMPLETED)


def rebuilt(ledger: Ledger, resource: Resource, observed: Observed, now: datetime) -> Ledger:
    status = _last_known(resource, observed)
    ledger = _with_runs(updated(ledger, created=bool(status.create_event_succeeded)), resource, status, observed, now)
    ledger = _with_series(_past_creation(ledger, resource, now), status)
    return updated(ledger, versions=_versions(ledger, resource, status))


def _versions(ledger: Ledger, resource: Resource, status: Status) -> dict[str, State]:
    """A Job that may have been launched after the status was written has the last word on its version."""
    told, last = dict.fromkeys(status.completed_versions or (), State.COMPLETED), ledger.last_launched
    is_final = status.observed_generation == resource.generation and status.ready and not status.overtaken_run
    if is_final and told:  # Only the status knows what people have resolved and forgotten.
        forgotten = {each: State.PENDING for each in completed_versions(ledger) or () if each != resource.hash}
        ledger = updated(ledger, versions=ledger.versions | forgotten)
    is_settled = is_final and last and (last.hash != resource.hash or status.reason == Reason.RESOLVED)
    if last and last.state is not State.COMPLETED and not is_settled:
        told.pop(last.hash, None)
    return ledger.versions | told


def _with_runs(ledger: Ledger, resource: Resource, status: Status, observed: Observed, now: datetime) -> Ledger:
    own = [job for job in observed.jobs if job.epoch == ledger.epoch and job.is_recorded and not job.is_held]
    for job in own:
        if job.is_scheduled:
            ledger = ledger.record(updated(outcome(job, observed.pods_of(job)), epoch=ledger.epoch))
    launched = [job for job in own if job.ordinal]
    for job in sorted(launched, key=lambda job: job.ordinal):
        run = outcome(job, observed.pods_of(job), Run(state=State.PENDING, epoch=ledger.epoch, ordinal=job.ordinal))
        ledger = updated(ledger, current_ordinal=job.ordinal).with_result(run.hash, State.PENDING)
        ledger = ledger.record(explained(run, observed))
    return _with_status(ledger, resource, status, launched, now) if status.hash and not status.schedule else ledger


def _with_series(ledger: Ledger, status: Status) -> Ledger:
    last, count = ledger.current, status.reconcile_status
    if last and count and last.hash == status.hash:
        is_shown = status.k8s_job and status.k8s_job.uid == last.uid
        is_counted = is_shown and last.counts and (status.next_run or status.state is last.state)
        earlier = count.completed_iterations - bool(is_counted)
        last = updated(last, repeats=True, continues=earlier > 0, earlier_successes=earlier)
        is_whole = earlier + last.counts >= (count.total_iterations or 1)
        return ledger.record(last).with_result(last.hash, State.COMPLETED if is_whole else State.PENDING)
    return ledger


def _with_status(ledger: Ledger, resource: Resource, status: Status, launched: list[Job], now: datetime) -> Ledger:
    job, state = status.k8s_job, _state_of_run(status)
    if not job and not state.is_over:
        if token := _unspent_token(resource, launched):
            return ledger.enqueue(updated(Run.due(resource.hash, now), forced=True, token=digest(token)))
        if not status.reconcile_status:
            return ledger
    is_behind = ledger.current and ledger.current.hash == resource.hash != status.hash
    if is_behind or (job and ledger.run_of(job.uid)):
        return ledger
    run = Run(
        hash=status.hash or "",
        state=state,
        reason=status.reason or "",
        message="the ledger was rebuilt from the resource's status",
        exit_code=status.exit_code,
        uid=job.uid if job else "",
        job=job.namespaced_name.partition("/")[2] if job else "",
        created_at=now,
        started_at=status.last_run,
        finished_at=status.completion_time,
    )
    return ledger.enqueue(run)


def _unspent_token(resource: Resource, launched: list[Job]) -> str | None:
    token = resource.spec.rerun if resource.spec else None
    return None if any(each.meta.annotations.get(keys.RERUN) == token for each in launched) else token


def _past_creation(ledger: Ledger, resource: Resource, now: datetime) -> Ledger:
    """Work that does not list `create` skips the first version that a ledger sees. This one is not the first."""
    if resource.spec is None or "create" in (resource.spec.events or ("create",)):
        return ledger
    if (run := ledger.current) is None:
        return ledger.enqueue(updated(Run.due(resource.hash, now), event="update"))
    return ledger.record(updated(run, event="update"))


def _state_of_run(status: Status) -> State:
    """Between the runs of a series, the status gives the state of the series."""
    if status.reconcile_status and status.next_run:
        return State.COMPLETED if status.state in (State.PENDING, State.COMPLETED) else State.FAILED
    return status.state or State.PENDING
