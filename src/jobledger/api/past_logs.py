"""The log of a run or of one attempt: from its pod, else as the operator stored it, else the ledger's tail."""

from collections.abc import Callable, Generator, Iterator
from itertools import takewhile

from jobledger.api.errors import NotFound
from jobledger.api.logs import safe_lines
from jobledger.api.reading import connect, look_up
from jobledger.core.cluster.objects import LONG_AGO, Pod
from jobledger.core.errors import JobledgerError, printable
from jobledger.core.identity import names
from jobledger.core.ledger import Run, State, stored_logs
from jobledger.core.ledger.stored_logs import StoredLog, numbered
from jobledger.core.text.excerpts import NO_LOG
from jobledger.core.views.entries import Entry
from jobledger.kube.client import Client
from jobledger.kube.errors import Refused
from jobledger.kube.kinds import CONFIG_MAP

_Note = Callable[[str], None]
_Lines = Generator[str, None, bool]
"""It returns whether there was a log to give."""


def logs(
    stem: str,
    namespace: str | None = None,
    *,
    release: str | None = None,
    hash: str | None = None,
    back: int = 0,
    attempt: int | None = None,
    client: Client | None = None,
) -> str:
    """The masked log of the latest run, of that `hash` if one is given, or of the one `back` runs before it.

    It is empty if nothing was kept. Raises NotFound if there is no such run or attempt, and Ambiguous.
    """
    client = client or connect()
    entry = look_up(client, stem, namespace, release)
    return "".join(f"{line}\n" for line in lines(client, entry, chosen_run(entry, hash, back), attempt, lambda _: None))


def chosen_run(entry: Entry, version: str | None, back: int) -> Run:
    """Only runs that had a Job count."""
    if back < 0:
        raise JobledgerError(f"cannot go back {back} runs of {entry.stem}; give 0 or more")
    runs = _launched(entry, until=None if version else entry.run)
    if not runs:
        raise NotFound(f"{entry.stem} has not run: {entry.status.message}")
    runs = [run for run in runs if not version or run.hash == version]
    if back >= len(runs):
        which = f"run {back} before the latest" if back else "run"
        of = f" of {version[:64]}" if version else ""
        raise NotFound(f"{entry.stem} has no {which}{of} on record; see jobledger history {entry.stem}")
    return runs[-1 - back]


def _launched(entry: Entry, until: Run | None) -> list[Run]:
    """An entry that was found by the name of a Job speaks of that Job's run, which need not be the last."""
    runs = [run for run in entry.observed.ledger.runs if run.uid]
    return [*takewhile(lambda run: run.uid != until.uid, runs), until] if until and until.uid else runs


def pods_of(entry: Entry, run: Run) -> list[Pod]:
    own = (pod for pod in entry.observed.pods if pod.job_uid == run.uid)
    return sorted(own, key=lambda pod: pod.meta.created or LONG_AGO)


def labelled(line: str, container: str, containers: int) -> str:
    return f"[{container}] {line}" if containers > 1 else line


def lines(client: Client, entry: Entry, run: Run, attempt: int | None, note: _Note) -> Iterator[str]:
    """`note` hears where they come from, unless that is a pod."""
    stored = [log for log in entry.observed.ledger.logs if log.run == run.uid]
    if attempt is None:
        # The failures of a run that completed are not its outcome.
        pods, stored, tail = pods_of(entry, run), [] if run.state is State.COMPLETED else stored, run.log
    else:
        stored = [log for log in stored if log.attempt == attempt]
        pods, tail = _of_attempt(entry, run, attempt, is_known=bool(stored))
    for source in _newest_first(run, pods, stored):
        if isinstance(source, Pod):
            if (yield from _live(client, source, has_a_fallback=bool(stored))):
                return
        elif (yield from _stored(client, entry, run, source, note)):
            return
    if tail:
        note(f"Job {run.job} has no live log. These last lines were recorded:")
        yield from printable(tail).split("\n")
    elif attempt:
        note(f"Attempt {attempt} of Job {run.job} has no log, live or recorded.")
    else:
        note(f"Job {run.job} has no log, live or recorded. It is {run.state}: {run.message}")


def _of_attempt(entry: Entry, run: Run, number: int, *, is_known: bool) -> tuple[list[Pod], str]:
    """Its pod and its tail. Where containers restart in place, those have the last attempt alone."""
    last = 0
    for attempt, numbers in numbered(run):
        pods = [pod for pod in pods_of(entry, run) if pod.meta.name == attempt.pod]
        is_restarted = attempt.failures and any(pod.is_running for pod in pods)
        last = numbers[-1] + bool(is_restarted)
        if numbers.start <= number <= last:
            return pods if number == last else [], (attempt.log or "") if number == numbers[-1] else ""
    if not (is_known or 1 <= number <= max(last, run.failures + run.successes)):
        raise NotFound(f"Job {run.job} has no attempt {number}; jobledger history {entry.stem} counts its attempts")
    return [], ""


def _newest_first(run: Run, pods: list[Pod], stored: list[StoredLog]) -> list[Pod | StoredLog]:
    """A pod comes before its stored logs, and of two of one attempt the longer comes first."""
    places = {attempt.pod: place for place, attempt in enumerate(run.attempts)}
    by_length = sorted(stored, key=lambda log: (log.attempt, log.size or 0))
    ranked: list[tuple[int, Pod | StoredLog]] = [(places.get(log.pod, -1), log) for log in by_length]
    ranked += [(places.get(pod.meta.name, -1), pod) for pod in pods]
    return [source for _, source in sorted(ranked, key=lambda pair: pair[0])][::-1]


def _live(client: Client, pod: Pod, *, has_a_fallback: bool) -> _Lines:
    started = [container for container in pod.workers if container.running or container.exit or container.last_exit]
    try:
        for container in started:
            raw = client.log_lines(pod.meta.namespace, pod.meta.name, container.name, follow=False)
            for place, line in enumerate(safe_lines(raw)):
                if not place and line.startswith(NO_LOG):
                    return False
                yield labelled(line, container.name, len(pod.workers))
    except Refused as error:
        if error.code == 403 and not has_a_fallback:
            raise
        return False
    return bool(started)


def _stored(client: Client, entry: Entry, run: Run, log: StoredLog, note: _Note) -> _Lines:
    about, found, problem = f"attempt {log.attempt} of Job {run.job}", None, log.problem
    try:
        found = client.get(CONFIG_MAP, entry.namespace, name := names.log_name(entry.ledger, log.key))
    except Refused as error:
        if error.code != 403:
            raise
        problem = str(error)
    if not (found and stored_logs.is_stored_log(found)):
        note(printable(f"The whole log of {about} is not at hand: {problem or f'there is no ConfigMap {name}'}"))
        return False
    containers = stored_logs.parse(found)
    note(f"This is the stored log of {about}{', read while it still ran' * log.partial}:")
    for container, text in containers.items():
        yield from (labelled(line, container, len(containers)) for line in text.splitlines())
    return True
