"""The report that the callback leaves in a record. A pod wrote it, so every part is checked and bounded.

The callback has masked it already, so that the record holds no more than the status does.
"""

import json
import math
from collections import Counter
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from jobledger.core.errors import printable
from jobledger.core.models import Model

Outcome = Literal["Successful", "Failed", "Unreachable", "Rescued", "Ignored", "Skipped"]
Counted = Literal["ok", "changed", "failures", "unreachable", "skipped", "ignored", "rescued"]
COUNTED: tuple[Counted, ...] = get_args(Counted)
TROUBLE: tuple[Counted, ...] = ("failures", "unreachable", "rescued")

_REPORT_LENGTH = 2**20
_TEXT_LENGTH = 4096
_NAME_LENGTH = 256
_DEPTH = 8


def _text(value: Any) -> Any:
    return printable(value[:_TEXT_LENGTH]) if isinstance(value, str) else value


def _name(value: Any) -> Any:
    return printable(" ".join(value.split()))[:_NAME_LENGTH] or "unnamed" if isinstance(value, str) else value


def _storable(value: Any, depth: int = _DEPTH) -> Any:
    """A JSON value that the API server gives back as it was written."""
    if isinstance(value, dict | list) and not depth:
        return "..."
    if isinstance(value, dict):
        return {_name(key): _storable(each, depth - 1) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_storable(each, depth - 1) for each in value]
    if isinstance(value, int | float) and not (abs(value) < 2**53 and math.isfinite(value)):
        return _text(str(value))
    return _text(value)


class ItemStatus(Model):
    item: str = ""
    """The item, or its label if the loop has one."""
    status: Outcome
    """How the item ended."""
    changed: bool | None = None
    """Whether it changed something."""
    stdout: str | None = None
    """The end of its output."""
    stderr: str | None = None
    """The end of its error output."""
    msg: str | None = None
    """Its message."""


class TaskStatus(Model):
    status: Outcome
    """How the task ended on this host."""
    changed: bool | None = None
    """Whether it changed something."""
    stdout: str | None = None
    """The end of its output."""
    stderr: str | None = None
    """The end of its error output."""
    msg: str | None = None
    """Its message."""
    results: tuple[ItemStatus, ...] | None = None
    """The items of its loop."""
    vars: dict[str, Any] | None = None
    """The results and facts that the task's cr_status_vars names."""
    truncated: bool | None = None
    """Whether some of its output, items or variables were left out."""


_Count = Annotated[int, Field(ge=0, le=2**40)]
_Name = Annotated[str, BeforeValidator(_name)]
_Time = Annotated[float, Field(ge=0, le=2**36)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class _Task(_Part):
    name: _Name
    nth: _Count = 1
    """Which of the host's tasks of this name it is."""
    result: Annotated[TaskStatus, BeforeValidator(lambda result: _storable(result))]


class _Host(_Part):
    counts: dict[Counted, _Count] = {}
    tasks: tuple[_Task, ...] = ()


class _Run(_Part):
    """One ansible-playbook process."""

    started: _Time
    finished: _Time | None = None
    totals: dict[Counted, _Count]
    """Over all hosts, also the omitted ones."""
    hosts: dict[_Name, _Host] = {}
    omitted_hosts: _Count = 0
    omitted_tasks: _Count = 0


class Play(_Part):
    """What the playbooks in a Job's latest pod have done so far."""

    format: Literal[1]
    job: str
    runs: Annotated[tuple[_Run, ...], Field(min_length=1)]

    @staticmethod
    def parse(text: str, job_uid: str) -> "Play | None":
        """None if the report is another Job's, or unusable."""
        play = _parsed(text) if job_uid and len(text) <= _REPORT_LENGTH else None
        return play if play and play.job == job_uid else None

    @property
    def totals(self) -> dict[Counted, int]:
        return {kind: sum(run.totals.get(kind, 0) for run in self.runs) for kind in COUNTED}

    @property
    def is_troubled(self) -> bool:
        """Whether any host failed, was unreachable or had to be rescued."""
        return any(self.totals[kind] for kind in TROUBLE)

    def counts(self) -> dict[str, Counter[Counted]]:
        found: dict[str, Counter[Counted]] = {}
        for run in self.runs:
            for name, host in run.hosts.items():
                found.setdefault(name, Counter()).update(host.counts)
        return found

    def tasks(self) -> dict[str, dict[str, TaskStatus]]:
        """By host and task. A name that comes again on a host is numbered: `Restart`, `Restart (2)`."""
        found: dict[str, dict[str, TaskStatus]] = {}
        latest: Counter[tuple[str, str]] = Counter()
        for run in self.runs:
            for name, host in run.hosts.items():
                tasks = found.setdefault(name, {})
                for task in host.tasks:
                    nth = max(task.nth, latest[name, task.name] + 1)
                    while (key := task.name if nth == 1 else f"{task.name} ({nth})") in tasks:
                        nth += 1
                    tasks[key], latest[name, task.name] = task.result, nth
        return found


@lru_cache(maxsize=4)
def _parsed(text: str) -> Play | None:
    """Remembered, since a resource is reconciled far more often than its report changes."""
    try:
        return Play.model_validate(json.loads(text))
    except (ValueError, RecursionError):
        return None
