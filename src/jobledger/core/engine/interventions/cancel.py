"""Having the operator stop a run, or give up one that it has yet to launch."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.engine.commands import Decision, Subject
from jobledger.core.engine.interventions.asking import Asker, check_is_ours, unless_moved_on
from jobledger.core.engine.scheduling.repeats import series
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger, Reason, Run
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.models import updated


class Cancel(NamedTuple):
    asker: Asker
    version: str = ""

    def decide(self, subject: Subject, now: datetime) -> Decision:
        check_is_ours(subject, "cancel", "delete its Job")
        unfinished = _unfinished(subject)
        if not (found := [run for run in unfinished if self.version in ("", run.hash)]):
            return self._nothing_left(subject)
        if len({run.hash for run in found}) > 1:
            runs = " and ".join(f"{run.hash} is {run.state}" for run in found)
            raise JobledgerError(f"{subject.stem} has two runs: {runs}; name one with --hash")
        run = found[0]  # Of two with one version, the second was asked for to follow a cancellation.
        if run.cancelled:
            return Decision(f"{_title(subject, run)} is being stopped, {run.cancelled}", awaited=run)
        asked = self.asker.asks("cancel", run.hash, run.job, now)
        change = unless_moved_on(subject, lambda ledger: _with_cancellation(ledger, run, asked))
        return Decision(
            f"cancelled {_title(subject, run)}", change, (), _preview(subject, run, unfinished), awaited=run
        )

    def _nothing_left(self, subject: Subject) -> Decision:
        runs = (run for run in reversed(subject.observed.ledger.runs) if self.version in ("", run.hash))
        if (last := next(runs, None)) and last.cancelled and not last.state.is_success:
            return Decision(f"{_title(subject, last)} has been {last.cancelled}")
        what = f"version {self.version} of {subject.stem}" if self.version else subject.stem
        raise JobledgerError(f"{what} has no run to cancel; {subject.stem} is {subject.status.state}")


def _unfinished(subject: Subject) -> list[Run]:
    """Oldest first. A series is unfinished between its runs too."""
    ledger, spec = subject.observed.ledger, subject.observed.spec
    own = [run for run in ledger.runs if (run.epoch or run.requests) and run.reason != Reason.SCHEDULED]
    found = series(ledger.current, spec) if ledger.current and spec else None
    return [run for run in own if not run.state.is_over or (run is ledger.current and found and found.next_run)]


def _preview(subject: Subject, run: Run, unfinished: list[Run]) -> str:
    how = "Stop" if run.uid and not run.state.is_over else "Give up"
    others = (each for each in unfinished if each is not run)
    rest = "".join(f" Version {each.hash} {'goes on' if each.uid else 'is queued, and goes next'}." for each in others)
    return f"{how} {_title(subject, run)}. It fails, and so does whatever waits on it.{rest}"


def _with_cancellation(ledger: Ledger, seen: Run, asked: Intervention) -> Ledger | None:
    """To give up a run is one thing, and to stop it half-way is another."""
    run = next(filter(seen.is_same, ledger.runs), None)
    if run and run.cancelled:
        return ledger
    if run is None or run.uid != seen.uid or (run.state.is_over and not (run.repeats and run is ledger.current)):
        return None
    return ledger.record(updated(run, cancelled=asked.told("cancelled"))).tell(asked)


def _title(subject: Subject, run: Run) -> str:
    return f"{f'Job {run.job}, ' if run.job else ''}version {run.hash} of {subject.stem}"
