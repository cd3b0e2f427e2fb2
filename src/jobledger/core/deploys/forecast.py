"""What deploying a Job would do. For a ManagedJob, the engine itself is asked."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from jobledger.core.cluster.objects import Job
from jobledger.core.engine.actions import WakeAt
from jobledger.core.engine.decide import advance
from jobledger.core.engine.history import rebuild
from jobledger.core.engine.launching import unstarted
from jobledger.core.engine.observed import Observed
from jobledger.core.engine.scheduling import dependencies, repeats
from jobledger.core.ledger import Ledger, Reason, Run, State, result_of
from jobledger.core.ledger.codec import timestamp
from jobledger.core.resources import Resource, Spec

Action = Literal["run", "join", "queue", "replace", "schedule", "skip", "fail"]
IMMUTABLE = "field is immutable; render it with jobledger"
UNAPPROVED = "once it is approved"


class Forecast(NamedTuple):
    action: Action
    why: str
    stays_failed: bool = False
    """It is skipped, but as a failure, and a deploy that waits will fail with it."""

    @property
    def awaits_approval(self) -> bool:
        return UNAPPROVED in self.why


def as_deployed(wanted: Resource, observed: Observed) -> Observed:
    if live := observed.resource:
        generation = live.generation + (live.spec != wanted.spec)
        return replace(observed, resource=replace(wanted, meta=live.meta, generation=generation, status=live.status))
    return replace(
        observed, resource=replace(wanted, meta=replace(wanted.meta, uid="new", namespace=observed.namespace))
    )


def of_resource(wanted: Resource, observed: Observed, now: datetime) -> Forecast:
    """What the operator will make of the resource, taking all that it waits for as ready."""
    if (spec := wanted.spec) is None:
        return Forecast("fail", wanted.problem)
    before, running = observed.ledger.current if observed.resource else None, observed.ledger.in_flight
    observed = replace(as_deployed(wanted, observed), readiness=dependencies.assumed_ready(spec))
    if trouble := rebuild.missing_memory(observed):
        return Forecast("fail", trouble.message)
    ledger, _ = advance(observed, now)
    run = ledger.current
    assert run, "a valid resource always has a current run"
    giving_way = of_giving_way(replace(observed, ledger=ledger), now)
    if not giving_way and (found := _without_a_launch(run, before, ledger, spec)):
        return found
    action, why = (giving_way or _launch(run, before, ledger.run_of(running.uid) if running else None, spec))[:2]
    after = f", after {', '.join(f'{each.kind} {each.name}' for each in spec.after)}" if spec.after else ""
    return Forecast(action, why + after)


def of_giving_way(observed: Observed, now: datetime) -> Forecast | None:
    """Where only a run that has started no container holds back the version that has just been enqueued."""
    due, earlier = observed.ledger.current, observed.ledger.in_flight
    job = observed.job_of(earlier.uid) if earlier else None
    if not (due and due.state is State.UPDATING and earlier and job and unstarted.is_in_the_way(job, observed)):
        return None
    if not isinstance(unstarted.step(job, earlier, observed, now), WakeAt):
        return Forecast("replace", f"Job {job.meta.name} cannot start, and gives way")
    why = f"Job {job.meta.name} gives way, unless it starts within {unstarted.TIME_TO_START.seconds}s"
    return Forecast("replace" if earlier.state is State.FAILING else "queue", why)


def _without_a_launch(run: Run, before: Run | None, ledger: Ledger, spec: Spec) -> Forecast | None:
    if run.state is State.ERROR:
        return Forecast("fail", run.message)
    if (found := repeats.series(run, spec)) and found.next_run:
        return Forecast("schedule", f"unchanged, and repeats at {timestamp(found.next_run)}")
    if found and found.is_complete:
        return _unchanged(State.COMPLETED)
    if run.uid or (run.state.is_over and before and before.ordinal == run.ordinal):
        return _unchanged((result_of(ledger, run.hash).run or run).state if run.state.is_success else run.state)
    is_skipped = run.state.is_over or run.reason == Reason.IGNORED
    return Forecast("skip", run.message, stays_failed=run.is_stalled) if is_skipped else None


def _launch(run: Run, before: Run | None, was_running: Run | None, spec: Spec) -> tuple[Action, str]:
    if was_running and was_running.reason == Reason.SUPERSEDED:
        return "replace", f"stops Job {was_running.job}"
    if run.reason == Reason.AWAITING_APPROVAL:
        return "queue", UNAPPROVED
    if spec.schedule:
        return "schedule", spec.schedule
    if run.reason == Reason.QUEUED:
        return "queue", run.message
    return "run", "changed" if before and before.hash != run.hash else "rerun" if run.forced else "new"


def of_entering(expected: Forecast, earlier: Job, *, prunes: bool) -> Forecast:
    """What `expected` comes to where a ManagedJob takes the place of a plain Job."""
    if not earlier.verdict and prunes and not earlier.is_delegated:
        return Forecast("replace", f"Job {earlier.meta.name} is unfinished, which the deployer will delete")
    if expected.action == "run" and earlier.verdict and earlier.verdict.succeeded:
        return Forecast("run", f"{expected.why}, though Job {earlier.meta.name} completed; see jobledger adopt")
    return expected


def of_delegating(expected: Forecast, earlier: Job | None, *, prunes: bool) -> Forecast:
    """The same, where a delegated Job follows one that was not."""
    if earlier is None or earlier.is_request or earlier.epoch or earlier.verdict:
        return expected
    return of_entering(expected, earlier, prunes=prunes)


def of_hook(own_events: list[str], events: Collection[str]) -> Forecast:
    fired = ", ".join(event for event in own_events if event in events)
    return Forecast("run", f"at every {fired}") if fired else Forecast("skip", f"only at {', '.join(own_events)}")


def of_existing_job(job: Job, *, conflicts: bool) -> Forecast:
    if conflicts:
        return Forecast("fail", IMMUTABLE)
    verdict = job.verdict
    return _unchanged(State.RUNNING if not verdict else State.COMPLETED if verdict.succeeded else State.FAILED)


def of_new_job(earlier: Job | None, *, is_changed: bool, prunes: bool) -> Forecast:
    """`earlier` is the newest other Job of the stem, which Helm `prunes`."""
    if earlier and not earlier.verdict:
        fate = "which the deployer will delete" if prunes else "which goes on beside it"
        return Forecast("replace" if prunes else "run", f"Job {earlier.meta.name} is unfinished, {fate}; see --managed")
    return Forecast("run", "new" if not earlier else "changed" if is_changed else "unchanged, but under a new name")


def _unchanged(state: State) -> Forecast:
    has_failed = state.is_over and not state.is_success
    return Forecast("skip", f"unchanged, and {state}", stays_failed=has_failed)
