"""The one answer to "did this version succeed?". Status, stand-ins, gates, `wait` and `plan` all give it."""

from typing import Literal, NamedTuple

from jobledger.core.ledger.ledger import Ledger
from jobledger.core.ledger.runs import Run
from jobledger.core.ledger.states import Reason


class Result(NamedTuple):
    answer: Literal["succeeded", "failed", "undecided"]
    run: Run | None
    """What tells why, with the version's state. None if the ledger has not heard of the version."""

    @classmethod
    def of_run(cls, run: Run) -> "Result":
        return cls("succeeded" if run.state.is_success else "failed" if run.is_stalled else "undecided", run)


def result_of(ledger: Ledger, version: str) -> Result:
    run, state = _last_run(ledger, version), ledger.versions.get(version)
    if run and run.reason == Reason.REVERTED:
        return Result.of_run(_never_succeeded(run))
    if run and _speaks_alone(run, ledger):
        return Result.of_run(run)
    if state is None:
        return Result("undecided", None)
    if run and (run.state is state or not (run.state.is_over or state.is_over)):
        return Result.of_run(run)
    # Its runs have left the history, or are a series, or the last was a rerun that was withdrawn.
    message = "its series has runs to go" if run and not state.is_over else state.value
    return Result.of_run(Run(hash=version, state=state, reason=state.title(), message=message))


def _last_run(ledger: Ledger, version: str) -> Run | None:
    """While a resource owns the ledger, only the runs that it asked for count."""
    runs = [run for run in ledger.runs if run.hash == version]
    if not ledger.owner:
        return next(reversed(runs), None)
    own = (run for run in runs if run.ordinal and run.epoch == ledger.epoch)
    return max(own, key=lambda run: (run.ordinal == ledger.current_ordinal, run.ordinal), default=None)


def _speaks_alone(run: Run, ledger: Ledger) -> bool:
    """Whether the run outranks what else is remembered of its version, such as an earlier completion."""
    if run.repeats or run.continues:
        return run.decides and bool(run.uid) and not run.state.is_over
    return run.reason != Reason.SCHEDULED and run.ordinal in (0, ledger.current_ordinal)


def _never_succeeded(run: Run) -> Run:
    """Format 1 also holds skips of versions that merely came before one that completed."""
    message = (
        "it was skipped because a later version had completed, but has never succeeded itself; "
        f"run it with jobledger rerun STEM, or mark it as done with jobledger adopt STEM --hash {run.hash}"
    )
    return run.moved(Reason.NEVER_SUCCEEDED, message)
