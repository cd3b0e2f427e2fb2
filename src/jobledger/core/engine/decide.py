"""The order of decisions: learn what is asked, remember it, launch, and only then tell anyone."""

from collections.abc import Iterator
from datetime import datetime

from jobledger.core import keys
from jobledger.core.engine import requests
from jobledger.core.engine.actions import MirrorResult, PatchResource, Step, WakeAt, WriteLedger, WriteStatus
from jobledger.core.engine.delegation import answers, installations, pinning, turns
from jobledger.core.engine.history import (
    epochs,
    log_keeping,
    observe_jobs,
    pod_reports,
    rebuild,
    release_continuity,
    vanished,
)
from jobledger.core.engine.launching import job_lifecycle, protocol, quotas, run_resources, schedules, snapshots
from jobledger.core.engine.observed import Observed, Refusal
from jobledger.core.engine.reporting import ansible_status, stand_ins
from jobledger.core.engine.reporting.compute_status import status_of, troubled_status
from jobledger.core.engine.scheduling import approvals, dependencies, queue
from jobledger.core.ledger import Ledger, Reason
from jobledger.core.resources import Resource, Status


def decide(observed: Observed, now: datetime) -> list[Step]:
    """The next steps, none of which depends on another. Take them, and decide again until only waking is left."""
    observed = turns.in_turn(observed)
    if trouble := observed.ledger_refusal or rebuild.missing_memory(observed):
        return list(_without_a_ledger(observed, trouble, now))
    steps: list[Step] = []
    learning = (requests.steps, pinning.steps, _remember, log_keeping.stores)
    for stage in (*learning, snapshots.creations, protocol.steps, _tell, log_keeping.deletions):
        steps += stage(observed, now)
        if not all(isinstance(step, WakeAt) for step in steps):
            break
    return log_keeping.before_stopping(steps, observed, now)


def to_be_stopped(observed: Observed, now: datetime) -> set[str]:
    """The UIDs of the Jobs whose runs would be ended for not having started, if their pods are as they were seen."""
    return set(job_lifecycle.overdue(turns.in_turn(observed), now))


def advance(observed: Observed, now: datetime) -> tuple[Ledger, list[Step]]:
    """The ledger as it should be, and what must be read before that is sure. `plan` takes this very step."""
    if request := observed.request:
        ledger = turns.enqueued(observe_jobs.with_observations(observed.ledger, observed, now), request, observed, now)
    else:
        ledger = observe_jobs.with_observations(epochs.settled(observed, now), observed, now)
        ledger = queue.enqueued(pod_reports.with_attachment(ledger, observed), observed, now)
    ledger = installations.with_sightings(ledger, observed)
    look_ups = dependencies.look_ups(ledger, observed)
    reads: list[Step] = [*observe_jobs.unread_logs(ledger, observed), *look_ups, *snapshots.reads(ledger, observed)]
    return ledger if look_ups else queue.advanced(ledger, observed, now), [*reads, *approvals.reads(ledger, observed)]


def _remember(observed: Observed, now: datetime) -> list[Step]:
    if first := [*rebuild.discards(observed), *release_continuity.reads(observed), *turns.reads(observed, now)]:
        return first
    (ledger, reads), resource = advance(observed, now), _with_a_status(observed)
    if reads := reads or vanished.reads(ledger, observed, now):
        return reads
    if (ledger := log_keeping.noted(ledger, observed, now)) != observed.ledger:
        return [WriteLedger(ledger)]
    if resource and ledger.owner == resource.meta.uid and resource.epoch != ledger.epoch:
        return [PatchResource(resource, {"metadata": {"annotations": {keys.EPOCH: ledger.epoch}}})]
    return []


def _tell(observed: Observed, now: datetime) -> list[Step]:
    upkeep = [*job_lifecycle.steps(observed, now), *schedules.steps(observed), *quotas.steps(observed)]
    upkeep += [*run_resources.surplus(observed), *snapshots.surplus(observed), *installations.next_look(observed, now)]
    upkeep += vanished.second_look(observed, now)
    report = list(_report(resource, status_of(observed, now))) if (resource := _with_a_status(observed)) else []
    mirrors = list(stand_ins.steps(observed, now))
    if any(isinstance(step, WriteStatus) for step in report):
        # The deployer returns on seeing a stand-in end, and must find the status in place.
        later = [step for step in mirrors if not (isinstance(step, MirrorResult) and step.is_final)]
    else:
        later = [*ansible_status.steps(observed), *sorted(mirrors, key=lambda step: isinstance(step, MirrorResult))]
    return [*upkeep, *_decline(observed, now), *report, *later, *answers.steps(observed, now)]


def _without_a_ledger(observed: Observed, trouble: Refusal, now: datetime) -> Iterator[Step]:
    """With no memory to rely on, nothing is launched and no outcome is told."""
    if trouble.reason == Reason.NAMESPACE_TERMINATING:
        yield from job_lifecycle.let_go(observed, all_doomed=True)
        return
    yield from answers.refusals(observed, trouble, now)
    if resource := _with_a_status(observed):
        yield from _report(resource, troubled_status(resource, trouble, now))


def _with_a_status(observed: Observed) -> Resource | None:
    """The resource, if it is of a kind of ours."""
    return None if observed.request else observed.resource


def _decline(observed: Observed, now: datetime) -> Iterator[Step]:
    if (holder := observed.resource) and observed.namesake:
        message = f"{holder.kind} {holder.meta.name} has this name and its ledger; rename one of them"
        refusal = Refusal(Reason.NAME_TAKEN, message, retryable=False)
        yield from _report(observed.namesake, troubled_status(observed.namesake, refusal, now))


def _report(resource: Resource, status: Status) -> Iterator[Step]:
    if status != resource.status:
        yield WriteStatus(resource, status)
    if status.next_run:
        yield WakeAt(status.next_run)
