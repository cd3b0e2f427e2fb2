"""A ledger as a ConfigMap. What an earlier release stored must always open here."""

import json
import re
from datetime import UTC, datetime
from functools import cache

from pydantic import TypeAdapter, ValidationError

from jobledger.core import keys
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger.ledger import Ledger
from jobledger.core.ledger.runs import Attempt, Run
from jobledger.core.ledger.states import Reason, State
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger.core.models import updated

FORMAT = "1"
RUNS = "runs.json"
MEMORY = "memory.json"

_REMEDY = (
    "restore it from a backup, or delete it: a resource's is then rebuilt from its status and Jobs, "
    "and a version older than those would run again if it were deployed"
)
_SATISFIED = "Service {} is ready, and stands in for it"
_YEARS = range(1000, 9000)  # Far enough from the ends of `datetime` to add any zone or duration.


class UnusableLedger(JobledgerError):
    """The ConfigMap is someone else's, damaged, or from a later release. It is never written to."""


@cache
def _history() -> TypeAdapter[tuple[Run, ...]]:
    return TypeAdapter(tuple[Run, ...])


def parse(config_map: Tree) -> Ledger:
    name = f"ConfigMap {text(config_map, 'metadata', 'namespace')}/{text(config_map, 'metadata', 'name')}"
    data = mapping(config_map, "data")
    if keys.LEDGER not in mapping(config_map, "metadata", "labels"):
        raise UnusableLedger(f"{name} is not a ledger (no label {keys.LEDGER}); rename it, or change the stem")
    if (found := data.get("format", "")) != FORMAT:
        remedy = "upgrade jobledger" if found.isdigit() else _REMEDY
        raise UnusableLedger(f"{name} has format {found[:20]!r}, and this release reads {FORMAT}; {remedy}")
    key = RUNS
    try:
        runs = _history().validate_json(data.get(key, ""))
        key = MEMORY
        memory = Ledger.model_validate_json(data.get(key, ""))
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise UnusableLedger(f"{name} has a damaged {key} ({problem}); {_REMEDY}") from None
    ledger = updated(memory, runs=tuple(map(_with_service, runs)))
    if flaw := _wrong_order(ledger) or _wrong_time(ledger):
        raise UnusableLedger(f"{name} has a damaged {RUNS} or {MEMORY} ({flaw}); {_REMEDY}")
    return ledger


def _wrong_order(ledger: Ledger) -> str | None:
    """What no writer leaves behind. Taken at its word, such a ledger would run finished work again."""
    ordinals = [run.ordinal for run in ledger.runs if run.ordinal]
    if len(set(ordinals)) < len(ordinals):
        return "two runs have the same turn"
    if not all(0 < ordinal <= ledger.last_ordinal for ordinal in ordinals):
        return "a run has a turn that was never given"
    own = [run for run in ledger.runs if run.ordinal and run.epoch == ledger.epoch]
    if (ledger.current_ordinal or own) and ledger.current not in own:
        return "the current run is missing"
    is_passed = any(run.ordinal > ledger.current_ordinal for run in ledger.launches)
    return "a run was launched after the current one" if is_passed else None


def _wrong_time(ledger: Ledger) -> str | None:
    parts: list[Run | Attempt] = [*ledger.runs, *(attempt for run in ledger.runs for attempt in run.attempts)]
    times = [at for part in parts for at in (part.created_at, part.started_at, part.finished_at)]
    is_wrong = any(at and at.year not in _YEARS for at in (*times, *(run.retry_at for run in ledger.runs)))
    return "a time is out of range" if is_wrong else None


def satisfied(run: Run, service: str) -> Run:
    """Format 1 keeps the Service's name in the message, from where `parse` takes it back."""
    return updated(run.moved(Reason.SATISFIED, _SATISFIED.format(service)), satisfied_by=service)


def _with_service(run: Run) -> Run:
    found = re.fullmatch(_SATISFIED.format("(.+)"), run.message) if run.reason == Reason.SATISFIED else None
    return updated(run, satisfied_by=found[1]) if found else run


def data_of(ledger: Ledger) -> dict[str, str]:
    runs = [run.model_dump(mode="json", by_alias=True, exclude_defaults=True) for run in ledger.runs]
    return {
        "format": FORMAT,
        **flat_keys(ledger.latest),
        RUNS: json.dumps(runs, ensure_ascii=False, separators=(",", ":")),
        MEMORY: ledger.model_dump_json(by_alias=True, exclude_defaults=True),
    }


def flat_keys(run: Run | None) -> dict[str, str]:
    """One run for kubectl and scripts. Every key is always there; the log follows the message's first line."""
    run = run or Run(state=State.PENDING)
    return {
        "state": run.state.value,
        "hash": run.hash,
        "job": run.job,
        "exitCode": "" if run.exit_code is None else str(run.exit_code),
        "reason": run.reason,
        "message": "\n".join(filter(None, (run.message, run.log))),
        "startedAt": timestamp(run.started_at),
        "finishedAt": timestamp(run.finished_at),
    }


def timestamp(at: datetime | None) -> str:
    return at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if at else ""
