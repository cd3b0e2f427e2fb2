"""How commands print: tables and times as kubectl does, colour only on a terminal, and nothing that can drive one."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TypeVar

import click

from jobledger.api.errors import JobFailed
from jobledger.core.errors import printable
from jobledger.core.ledger import Run, State
from jobledger_postrender.stream.writer import dump

T = TypeVar("T")

# The exit status of a command whose answer is no: a Job failed, a check found something, a plan would fail.
NO = 3

_COLOURS = {
    "green": ("completed", "run"),
    "red": ("failed", "error", "lost", "fail"),
    "yellow": ("failing", "replace", "queue", "waiting", "updating"),
    "cyan": ("running",),
}
_OBVIOUS_REASONS = ("", "Completed", "Error", "Running", "Starting", "Launching", "Queued", "Waiting", "Scheduled")


def coloured(word: str) -> str:
    """A state or an action. click strips the colour from whatever is not a terminal."""
    colour = next((name for name, words in _COLOURS.items() if word.strip() in words), None)
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return click.style(word, fg=colour) if colour and is_wanted else word


def table(rows: Sequence[dict[str, str]], *, without: Sequence[str] = (), kept: dict[str, int] | None = None) -> str:
    """`kept` carries the columns' widths from one part of a table to the next. They only grow."""
    heads = [head for head in rows[0] if head not in without]
    cells = [heads, *([printable(" ".join(row[head].split())) or "-" for head in heads] for row in rows)]
    kept = {} if kept is None else kept
    for head, column in zip(heads, zip(*cells, strict=True), strict=True):
        kept[head] = max(kept.get(head, 0), *map(len, column))
    widths = [*(kept[head] for head in heads[:-1]), 0]

    def cell(head: str, text: str, width: int) -> str:
        return (coloured(text) if head in ("STATE", "ACTION") else text) + " " * (width - len(text))

    return "\n".join("   ".join(map(cell, heads, line, widths)) for line in cells)


def emit(value: object, output: str) -> None:
    click.echo(json.dumps(value, indent=2) if output == "json" else printable(dump(value).rstrip("\n")))


def show(output: str, items: list[T], as_json: Callable[[T], object], as_text: Callable[[], str], if_none: str) -> None:
    if output != "table":
        emit(list(map(as_json, items)), output)
    elif items:
        click.echo(as_text())
    elif if_none:
        note(if_none)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def indented(title: str, text: str) -> str:
    return printable("\n  ".join([title, *text.split("\n")]))


def explanation(reason: str, message: str) -> str:
    return message if reason in _OBVIOUS_REASONS else f"{reason}: {message}"


def message(run: Run) -> str:
    """What its state does not say already."""
    return "" if run.message == run.state else explanation(run.reason, run.message)


def run_as_json(run: Run) -> dict[str, object]:
    fields = {"state", "hash", "job", "exit_code", "reason", "message", "started_at", "finished_at", "failures"}
    return run.model_dump(mode="json", by_alias=True, include=fields) | {"attempts": attempts(run), "log": run.log}


def attempts(run: Run) -> int:
    """How often it was started, the attempt under way included."""
    under_way = sum(not (attempt.succeeded or attempt.failures) for attempt in run.attempts)
    if run.state.is_over:  # The Job counts the pods that it removes as failed, though nobody may have seen them end.
        under_way = max(under_way - (run.failures - sum(attempt.failures for attempt in run.attempts)), 0)
    # The pod that succeeded may be gone.
    return run.failures + max(run.successes, bool(run.uid and run.state is State.COMPLETED)) + under_way


def duration(run: Run, now: datetime) -> str:
    """Nobody saw a lost run end."""
    end = run.finished_at if run.state.is_over else now
    return "" if run.state is State.LOST else span(run.started_at, end)


def span(start: datetime | None, end: datetime | None) -> str:
    """A length of time in its largest unit that keeps it at 2 or more."""
    if start is None or end is None:
        return ""
    seconds = max(int((end - start).total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


@contextmanager
def last_words() -> Iterator[None]:
    try:
        yield
    except JobFailed as failure:
        if failure.log:
            note(indented("Last log lines:", failure.log))
        raise
