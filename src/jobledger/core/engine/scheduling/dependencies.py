"""`after` and `satisfiedBy`: what a run waits for, and how to say so."""

from collections.abc import Iterator

from jobledger.core.cluster.readiness import Readiness, Reference
from jobledger.core.engine.actions import LookUp
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger, Reason, Run
from jobledger.core.resources.spec import Dependency, Spec
from jobledger.core.resources.status import DependencyStatus

_PHRASES = {"Cycle": "in a cycle", "Failed": "failed", "Missing": "missing", "NotReady": "not ready"}
_REASONS = {"Cycle": Reason.DEPENDENCY_CYCLE, "Failed": Reason.DEPENDENCY_FAILED}
STALLING_REASONS = tuple(_REASONS.values())


def look_ups(ledger: Ledger, observed: Observed) -> list[LookUp]:
    """What must be looked at before the current run can move on."""
    if observed.spec is None or (run := ledger.current) is None or not run.is_due:
        return []
    wanted = [Reference(each.kind, each.name) for each in _needed(observed.spec)]
    wanted += [further for found in observed.readiness.values() for further in found.waits_for]
    return [LookUp(each) for each in dict.fromkeys(wanted) if each not in observed.readiness]


def assumed_ready(spec: Spec) -> dict[Reference, Readiness]:
    return {Reference(each.kind, each.name): Readiness("Ready") for each in _needed(spec)}


def statuses(observed: Observed, spec: Spec) -> tuple[DependencyStatus, ...]:
    return tuple(_status(each, _judged(each, observed)) for each in _needed(spec))


def all_ready(spec: Spec) -> tuple[DependencyStatus, ...]:
    """As they were when the run was let go. They are not watched afterwards."""
    return tuple(_status(each, Readiness("Ready")) for each in _needed(spec))


def waiting(run: Run, observed: Observed, spec: Spec) -> Run | None:
    """The run, if anything holds it back."""
    found = statuses(observed, spec)
    groups = {condition: sorted(_label(each) for each in found if each.state == condition) for condition in _PHRASES}
    if not (blocking := {condition: names for condition, names in groups.items() if names}):
        return None
    message = "; ".join(f"{_PHRASES[condition]}: {', '.join(names)}" for condition, names in blocking.items())
    return run.moved(_REASONS.get(next(iter(blocking)), Reason.WAITING), message)


def _needed(spec: Spec) -> tuple[Dependency, ...]:
    """Work that a Service stands in for needs nothing else."""
    return (Dependency(kind="Service", name=spec.satisfied_by),) if spec.satisfied_by else spec.after


def _judged(dependency: Dependency, observed: Observed) -> Readiness:
    start = Reference(dependency.kind, dependency.name)
    found = observed.readiness[start]
    if start.kind == "Service":
        return _through_aliases(start, observed)
    own = observed.resource and Reference(observed.resource.kind, observed.resource.meta.name)
    if own and (way := next(_ways(start, own, observed), None)):
        return Readiness("Cycle", " -> ".join(each.name for each in (way[-1], *way)))
    if dependency.hash and found.hash and found.hash != dependency.hash:
        return Readiness("NotReady", f"at version {found.hash}, not {dependency.hash}")
    return found


def _through_aliases(service: Reference, observed: Observed) -> Readiness:
    way = [service]
    while (found := observed.readiness[way[-1]]).waits_for:
        if (further := found.waits_for[0]) in way:
            return Readiness("Cycle", " -> ".join(each.name for each in (*way, further)))
        way.append(further)
    return found if len(way) == 1 or found.condition == "Ready" else Readiness("NotReady", f"alias of {way[-1].name}")


def _ways(start: Reference, goal: Reference, observed: Observed) -> Iterator[tuple[Reference, ...]]:
    """The chains of waiting from `start` to `goal`, shortest first."""
    ways: list[tuple[Reference, ...]] = [(start,)]
    seen = {start}
    for way in ways:
        if way[-1] == goal:
            yield way
            continue
        onwards = [each for each in observed.readiness[way[-1]].waits_for if each not in seen]
        seen.update(onwards)
        ways += [(*way, each) for each in onwards]


def _status(dependency: Dependency, found: Readiness) -> DependencyStatus:
    return DependencyStatus(
        kind=dependency.kind,
        name=dependency.name,
        state=found.condition,
        ready=found.condition == "Ready",
        missing=found.condition == "Missing",
        message=found.detail or None,
    )


def _label(status: DependencyStatus) -> str:
    return f"{status.kind} {status.name}" + (f" ({status.message})" if status.message else "")
