"""Which entries someone has asked to see, and how many there are of each state."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Self

from jobledger.core.engine.reporting.version_status import version_status
from jobledger.core.errors import JobledgerError, suggestion
from jobledger.core.ledger import State
from jobledger.core.ledger.states import has_come_to_nothing
from jobledger.core.views.entries import Entry

_FAILURES = (State.FAILED, State.LOST)


class StateFilter(NamedTuple):
    """It keeps what any of its parts asks for, and everything if none asks."""

    failed: bool = False
    states: frozenset[State] = frozenset()

    @classmethod
    def parse(cls, failed: bool, words: Iterable[str]) -> Self:
        return cls(failed, frozenset(map(_state, [words] if isinstance(words, str) else words)))

    @property
    def is_set(self) -> bool:
        return self.failed or bool(self.states)

    def kept(self, entries: Iterable[Entry], now: datetime) -> list[Entry]:
        if not self.is_set:
            return list(entries)
        return [each for each in entries if state_of(each) in self.states or (self.failed and has_failed(each, now))]


def _state(word: str) -> State:
    try:
        return State(word.lower())
    except ValueError:
        raise JobledgerError(f"{word[:60]!r} is not a state; {suggestion(word, map(str, State))}") from None


def state_of(entry: Entry) -> State:
    return entry.run.state if entry.run else entry.status.state or State.PENDING


def has_failed(entry: Entry, now: datetime) -> bool:
    """Whether something has gone wrong that is not being retried, even if the entry's own state hides it."""
    status, state = entry.status, state_of(entry)
    holding = {each.type for each in status.conditions if each.status == "True"}
    if has_come_to_nothing(state, status.reason) or "Stalled" in holding:
        return True
    if state is State.ERROR:
        return "Reconciling" not in holding and not (entry.run and entry.run.retry_at)
    found = version_status(entry.observed, now)
    hidden = (status.overtaken_run, found.last_ended if found else None)
    return any(run.state in _FAILURES for run in hidden if run)


def summary(entries: Sequence[Entry], now: datetime) -> str:
    """Failures come first."""

    def label(entry: Entry) -> tuple[bool, str]:
        state, failed = state_of(entry), has_failed(entry, now)
        is_hidden = failed and state not in (*_FAILURES, State.ERROR)
        return not failed, f"{state} with a failure" if is_hidden else state

    counts: Counter[str] = Counter(word for _, word in sorted(map(label, entries)))
    jobs, namespaces = _counted(len(entries), "Job"), _counted(len({each.namespace for each in entries}), "namespace")
    return f"{jobs} in {namespaces}: {', '.join(f'{count} {word}' for word, count in counts.items())}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
