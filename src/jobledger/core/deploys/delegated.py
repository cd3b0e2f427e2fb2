"""What the operator would make of a Job that is delegated to it. Each answer comes from the engine's own steps.

The caller goes from `arrived` by `pinned` to `forecast`, and before each of the last two fetches what `reads` names.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.deploys.forecast import UNAPPROVED, Forecast, of_giving_way
from jobledger.core.engine.actions import Step
from jobledger.core.engine.decide import advance
from jobledger.core.engine.delegation import installations, pinning, turns
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger, Reason, Run
from jobledger.core.ledger.codec import timestamp
from jobledger.core.manifest.patch import apply, discard
from jobledger.core.manifest.tree import Tree, dig, mapping, text
from jobledger.core.resources.delegated import DelegatedJob

ALWAYS = ", but run is always"
_UID = "planned"
_SERVERS_OWN = ("resourceVersion", "deletionTimestamp")


def arrived(admitted: Tree, observed: Observed, now: datetime) -> Observed:
    """The stem, once the Job has taken the place of any that has its name."""
    # Our clock may be behind the cluster's, and a Job from before a run's end would join it.
    times = [*(run.finished_at for run in observed.ledger.runs), *(job.meta.created for job in observed.jobs)]
    created = max([now, *filter(None, times)]) + timedelta(seconds=1)
    metadata = {field: value for field, value in mapping(admitted, "metadata").items() if field not in _SERVERS_OWN}
    metadata |= {"namespace": observed.namespace, "uid": _UID, "creationTimestamp": timestamp(created)}
    job = Job.parse({"metadata": metadata, "spec": admitted["spec"]})
    replaced = {each.meta.uid for each in observed.jobs if each.meta.name == job.meta.name}
    jobs = (*(each for each in observed.jobs if each.meta.uid not in replaced), job)
    return replace(observed, jobs=jobs, pods=tuple(pod for pod in observed.pods if pod.job_uid not in replaced))


def request_in(observed: Observed) -> DelegatedJob:
    return next(each for each in observed.requests if each.uid == _UID)


def reads(observed: Observed) -> list[Step]:
    request = request_in(observed)
    return installations.reads(request, observed) if request.pin else pinning.reads(request, observed)


def pinned(observed: Observed) -> Observed:
    request = request_in(observed)
    meta, pin = request.job.meta, pinning.pin_of(request, observed).packed()
    job = replace(request.job, meta=replace(meta, annotations={**meta.annotations, keys.PINNED: pin}))
    return replace(observed, jobs=tuple(job if each is request.job else each for each in observed.jobs))


def forecast(observed: Observed, now: datetime) -> Forecast:
    request = request_in(observed)
    if request.pin and request.pin.problem:
        return Forecast("fail", request.pin.problem)
    if (first := turns.in_turn(observed).request) and first.uid != _UID:
        return Forecast("queue", f"its turn comes after Job {first.job.meta.name}")
    before = observed.ledger
    ledger, _ = advance(replace(observed, resource=request.resource), now)
    run = ledger.run_for(_UID)
    assert run, "a pinned Job gets a run in its turn"
    return _of_run(run, request, before, replace(observed, resource=request.resource, ledger=ledger), now)


def _of_run(run: Run, request: DelegatedJob, before: Ledger, enqueued: Observed, now: datetime) -> Forecast:
    if before.run_at(run.ordinal) or run.uid:
        return Forecast("join", f"Job {run.job} runs this version" if run.uid else "a rerun of it is due")
    if run.state.is_over:
        return Forecast("skip" if run.state.is_success else "fail", run.message.partition("; ")[0])
    if (running := before.in_flight) and (enqueued.ledger.run_of(running.uid) or running).reason == Reason.SUPERSEDED:
        return Forecast("replace", f"stops Job {running.job}")
    held_back = _held_back(run, enqueued, now)
    return held_back or Forecast("run", run.note or _why(run, request, before))


def _held_back(run: Run, enqueued: Observed, now: datetime) -> Forecast | None:
    if run.reason == Reason.QUEUED:
        return of_giving_way(enqueued, now) or Forecast("queue", run.message)
    return Forecast("queue", UNAPPROVED) if run.reason == Reason.AWAITING_APPROVAL else None


def _why(run: Run, request: DelegatedJob, before: Ledger) -> str:
    last = next((each for each in reversed(before.runs) if each.requests), None)
    if last is None:
        return "new"
    if last.hash != run.hash:
        return "changed"
    if request.options.run != "once":
        return f"unchanged{ALWAYS}"
    return "rerun" if last.state.is_success else f"unchanged, but its last run is {last.state}"


def as_written(job: Tree) -> Tree:
    """A Job's spec, less what admission has added."""
    spec = mapping(job, "spec")
    if text(job, "metadata", "annotations", keys.ROLE) != keys.DELEGATED:
        return spec
    selecting = ("manualSelector", "selector") if dig(spec, "selector", "matchLabels", keys.SELECTOR) else ()
    spec = apply(spec, discard(spec, (), "managedBy", *selecting))
    return apply(spec, discard(spec, ("template", "metadata", "labels"), keys.SELECTOR))
