"""`jobledger status`."""

import os
import sys
from collections.abc import Iterator
from datetime import datetime

import click

from jobledger.api import reading
from jobledger.cli import advice, options
from jobledger.cli.options import Cluster, Selection
from jobledger.cli.output import (
    NO,
    attempts,
    duration,
    emit,
    indented,
    message,
    note,
    run_as_json,
    show,
    span,
    table,
)
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Run, State
from jobledger.core.models import updated
from jobledger.core.views.entries import Entry
from jobledger.core.views.filters import StateFilter, summary
from jobledger.kube.client import Client

# A log that no ledger has costs a request, and the number of requests must not grow with the Jobs.
_MOST_LOGS_FETCHED = 5
_UNNAMED = Cluster()


@click.command()
@options.with_selection
@options.output
@click.option("--failed", is_flag=True, help="Only those that have failed, are lost or are stalled.")
@click.option("--state", "states", metavar="STATE", multiple=True, help="Only those in this state. May be repeated.")
@click.option("--exit-code", is_flag=True, help="Exit 3 if any matches; with no --failed or --state, if any failed.")
@click.option("-w", "--watch", is_flag=True, help="Keep it up to date until interrupted.")
def status(
    selection: Selection, output: str, *, failed: bool, states: tuple[str, ...], exit_code: bool, watch: bool
) -> int:
    """Show every Job, hook, CronJob and ManagedJob, with the last log lines of those that failed."""
    try:
        wanted = StateFilter.parse(failed, [word for each in states for word in each.split(",")])
    except JobledgerError as error:
        raise click.UsageError(f"--state {error}") from None
    if watch and exit_code:
        raise click.UsageError("--watch never ends, so it has no --exit-code; drop one, or use jobledger wait")
    if not watch:
        found = _print_once(selection, wanted, output)
        matches = found if wanted.is_set else StateFilter(failed=True).kept(found, reading.now())
        return NO if exit_code and matches else 0
    if output == "table" and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        _redraw(selection, wanted)
    else:
        _print_changes(selection, wanted, output)
    return 0


def _print_once(selection: Selection, wanted: StateFilter, output: str) -> list[Entry]:
    every, everywhere = selection.entries(), selection.all_namespaces
    found = wanted.kept(every, reading.now())
    found = found if everywhere and output == "table" else _with_logs(selection.client, found)
    where = "any namespace" if everywhere else f"namespace {selection.client.namespace}"
    nothing = f"Nothing matches, of {summary(every, reading.now())}." if every else ""
    show(output, found, as_json, lambda: _text(found, selection), nothing or f"No Jobs or ledgers found in {where}.")
    return found


def _redraw(selection: Selection, wanted: StateFilter) -> None:
    for entries in _updates(selection, 2):
        found = wanted.kept(entries, reading.now())
        screen = _text(found, selection) if found else "Nothing matches." if entries else "Nothing yet."
        click.clear()
        click.echo(screen)


def _text(entries: list[Entry], selection: Selection) -> str:
    return as_text(entries, reading.now(), with_namespace=selection.all_namespaces, cluster=selection)


def _with_logs(client: Client, entries: list[Entry]) -> list[Entry]:
    unexplained = [e for e in entries if e.run and e.run.failures and not e.run.log and not e.run.state.is_success]
    explained = {id(entry): reading.explained(client, entry) for entry in unexplained[:_MOST_LOGS_FETCHED]}
    return [explained.get(id(entry), entry) for entry in entries]


def _updates(selection: Selection, seconds: float) -> Iterator[list[Entry]]:
    client, is_cut_off = selection.client, False
    scope = None if selection.all_namespaces else client.namespace
    for found in reading.follow(client, scope, seconds, selector=selection.selector):
        if found is not None:
            yield [entry for entry in found if entry.is_of(selection.release)]
        elif not is_cut_off:
            note("The cluster does not answer, so this may be out of date. Still trying.")
        is_cut_off = found is None


def _print_changes(selection: Selection, wanted: StateFilter, output: str) -> None:
    """Where the table cannot be redrawn, each change is printed once. So is the one by which a row stops matching."""
    shown: dict[tuple[str, ...], object] = {}
    hidden, widths = None, {"KIND": len("ManagedJob"), "STATE": max(map(len, State))}
    for entries in _updates(selection, 30):
        matching = {_key(entry): _gist(entry) for entry in wanted.kept(entries, reading.now())}
        news = [entry for entry in entries if shown.get(_key(entry)) != matching.get(_key(entry))]
        shown = matching
        if output != "table":
            for entry in news:
                click.echo("---\n" * (output == "yaml"), nl=False)
                emit(as_json(entry), output)
        elif news:
            unused = _unused(entries, with_namespace=selection.all_namespaces)
            text = table([_row(entry, reading.now()) for entry in news], without=unused, kept=widths)
            click.echo(text.partition("\n")[2] if unused == hidden else text)  # Other columns need a new heading.
            hidden = unused


def _key(entry: Entry) -> tuple[str, ...]:
    return entry.namespace, entry.ledger, entry.release if entry.others else ""


def _unused(entries: list[Entry], *, with_namespace: bool) -> list[str]:
    is_used = {
        "NAMESPACE": with_namespace,
        "RELEASE": any(entry.others for entry in entries),
        "DELEGATED": any(entry.delegated for entry in entries),
    }
    return [head for head in is_used if not is_used[head]]


def _gist(entry: Entry) -> object:
    """What makes a change worth a line. The passing of time does not."""
    run = _run(entry)
    return run.uid, run.hash, run.state, run.message, attempts(run), entry.status.up_to_date


def as_json(entry: Entry) -> dict[str, object]:
    place = {"namespace": entry.namespace, "stem": entry.stem, "kind": entry.kind, "release": entry.release}
    more = {"status": entry.status.as_json(), "delegated": entry.delegated}
    return place | {"ledger": entry.ledger} | run_as_json(_run(entry)) | more


def as_text(entries: list[Entry], now: datetime, *, with_namespace: bool, cluster: Cluster = _UNNAMED) -> str:
    unused = _unused(entries, with_namespace=with_namespace)
    unused += ["NEXT"] * (not any(entry.status.next_run for entry in entries))
    parts = [table([_row(entry, now) for entry in entries], without=unused)]
    if with_namespace:
        return f"{parts[0]}\n\n{summary(entries, now)}"
    for entry in entries:
        run, name = _run(entry), entry.stem
        whose = [f"--release={entry.release}"] * bool(entry.others)
        name += f" (release {entry.release or 'unknown'})" * bool(entry.others)
        if run.log and not run.state.is_success:
            parts.append(indented(f"Last log lines of {name}:", run.log))
        if entry.can_be_rerun:
            command = advice.command_line(cluster, "rerun", entry.stem, "-n", entry.namespace, *whose)
            parts.append(indented(f"To run {name} again:", command))
    return "\n\n".join(parts)


def _run(entry: Entry) -> Run:
    status = entry.status
    unlaunched = Run(state=status.state or State.PENDING, hash=status.hash or "", reason=status.reason or "")
    return entry.run or updated(unlaunched, message=status.message or "")


def _row(entry: Entry, now: datetime) -> dict[str, str]:
    run = _run(entry)
    return {
        "NAMESPACE": entry.namespace,
        "STEM": entry.stem,
        "RELEASE": entry.release,
        "KIND": entry.kind,
        "DELEGATED": "yes" if entry.delegated else "no",
        "STATE": run.state,
        "UP-TO-DATE": "yes" if entry.status.up_to_date else "no",
        "ATTEMPTS": str(attempts(run) or ""),
        "DURATION": duration(run, now),
        "AGE": span(run.created_at, now),
        "NEXT": span(now, entry.status.next_run),
        "MESSAGE": message(run),
    }
