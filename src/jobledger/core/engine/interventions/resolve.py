"""Taking a version that has failed or was lost as done."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.engine.commands import Decision, Subject
from jobledger.core.engine.interventions.asking import Asker, answered, check_has_results, unless_moved_on
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger, Reason, Run, State, result_of
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.ledger.states import has_come_to_nothing
from jobledger.core.models import updated


class Resolve(NamedTuple):
    asker: Asker
    version: str = ""

    def decide(self, subject: Subject, now: datetime) -> Decision:
        check_has_results(subject, "resolve")
        ledger, version = subject.observed.ledger, self.version or subject.status.hash or ""
        title, (answer, run) = f"version {version} of {subject.stem}", result_of(ledger, version)
        stale = answered(subject, version, succeeded=False)
        if answer == "succeeded":
            return Decision(f"{title} is done already", deletions=stale)
        if run is None or not has_come_to_nothing(run.state, run.reason):
            state = f"is {run.state}" if run else "has never run"
            raise JobledgerError(f"{title} {state}; only one that has failed or was lost can be resolved")
        asked = self.asker.asks("resolve", version, run.job, now)
        change = unless_moved_on(subject, lambda stored: _with_resolution(stored, run, asked))
        preview = f"Mark {title} as done, though it is {run.state}: {run.message}. Whatever waits on it goes ahead."
        return Decision(f"resolved {title}; {_what_follows(ledger, version)}", change, stale, preview)


def _what_follows(ledger: Ledger, version: str) -> str:
    if ledger.current is None or ledger.current.hash != version:
        return "going back to it is like going back to a version that completed"
    is_unwitnessed = ledger.current.hook and not ledger.witnesses
    return "the next deploy passes without a run" + ", if it comes within the hour" * is_unwitnessed


def _with_resolution(ledger: Ledger, seen: Run, asked: Intervention) -> Ledger | None:
    """The current version gets one more run, which its status shows and its next delegated Job finds."""
    version, (answer, run) = asked.hash, result_of(ledger, asked.hash)
    if answer == "succeeded":
        return ledger
    if run is None or (run.ordinal, run.uid, run.state) != (seen.ordinal, seen.uid, seen.state):
        return None
    if ledger.current and ledger.current.hash == version:
        done = Run.due(version, asked.at).moved(Reason.RESOLVED, asked.told("resolved"), asked.at)
        ledger = ledger.enqueue(updated(done, forced=True, requests=run.requests, hook=run.hook, release=run.release))
    return updated(ledger.with_result(version, State.COMPLETED), created=True).tell(asked)
