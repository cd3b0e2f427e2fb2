"""Taking a version that has completed as not done."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.engine.commands import Decision, Subject, check_idle, with_rerun
from jobledger.core.engine.interventions.asking import Asker, answered, check_has_results, unless_moved_on
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger, State
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.models import updated


class Forget(NamedTuple):
    asker: Asker
    version: str

    def decide(self, subject: Subject, now: datetime) -> Decision:
        check_has_results(subject, "forget")
        seen, title = subject.observed.ledger, f"version {self.version} of {subject.stem}"
        is_current, is_done = _is_asked_for(seen, self.version), _is_done(seen, self.version)
        if seen.last_intervention("forget", self.version) and (is_current or not is_done):
            since = f", and has run since; for one more run: jobledger rerun {subject.stem} --force" * is_done
            return Decision(f"{title} has been forgotten already{since}")
        if not is_done:
            done = ", ".join([version for version in seen.versions if _is_done(seen, version)][-5:])
            raise JobledgerError(f"{title} has not completed; {f'these have: {done}' if done else 'none has'}")
        _check_would_run(subject, title, is_current)
        asked = self.asker.asks("forget", self.version, "", now)
        change = unless_moved_on(subject, lambda stored: _without_completion(stored, seen, asked))
        when = "It is deployed, so it runs at once." if is_current else "Deploying it runs it again."
        preview, stale = f"Forget that {title} has completed. {when}", answered(subject, self.version, succeeded=True)
        return Decision(f"forgot {title}", change, stale, preview, deletes_first=True)


def _check_would_run(subject: Subject, title: str, is_current: bool) -> None:
    """At once, it could replace another version's run. Later, a policy could skip it and so pass it for done."""
    spec = subject.observed.spec
    if is_current:
        check_idle(subject, "forget")
    elif spec and (spec.on_change == "Ignore" or "update" not in (spec.events or ("update",))):
        policy = "onChange is Ignore" if spec.on_change == "Ignore" else "events does not list update"
        raise JobledgerError(f"{policy}, so going back would not run {title}; deploy it, and then forget it")


def _without_completion(ledger: Ledger, seen: Ledger, asked: Intervention) -> Ledger | None:
    version, is_current = asked.hash, _is_asked_for(seen, asked.hash)
    if ledger.last_intervention("forget", version) != seen.last_intervention("forget", version):
        return ledger
    if (
        not _is_done(ledger, version)
        or _is_asked_for(ledger, version) != is_current
        or (is_current and ledger.in_flight)
    ):
        return None
    ledger = with_rerun(ledger, ledger.current_ordinal, asked.at) if is_current else ledger
    adopted = tuple(each for each in ledger.adopted if each != version)
    return updated(ledger.with_result(version, State.PENDING), adopted=adopted).tell(asked)


def _is_done(ledger: Ledger, version: str) -> bool:
    return ledger.versions.get(version) is State.COMPLETED or version in ledger.adopted


def _is_asked_for(ledger: Ledger, version: str) -> bool:
    """By a resource, which asks for its version all the time. A delegated Job asks once."""
    return ledger.current is not None and ledger.current.hash == version and not ledger.current.requests
