"""`jobledger history`."""

import click

from jobledger.api.reading import look_up, now, runs_of
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.cli.output import attempts, duration, message, run_as_json, show, table
from jobledger.core.ledger import Run
from jobledger.core.ledger.codec import timestamp
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.views.entries import changes


@click.command()
@options.with_stem
@options.output
def history(cluster: Cluster, stem: str, release: str | None, output: str) -> None:
    """Show the past runs of STEM, oldest first, what changed between them, and who has intervened."""
    entry = look_up(cluster.client, stem, release=release)
    runs = runs_of(entry)
    told = list(zip(runs, changes(runs), strict=True))
    rows = [_row(run, changed) for run, changed in told]
    asked = entry.observed.ledger.interventions
    objects = [
        run_as_json(run)
        | {"changed": changed, "note": run.note, "delegated": bool(run.requests)}
        | {"interventions": [each.model_dump(mode="json") for each in asked if _run_meant(each, runs) is run]}
        for run, changed in told
    ]
    unused = ["JOB"] * (not any(run.requests for run in runs))  # A copy has a name that nobody could guess.
    show(output, objects, dict, lambda: table(rows, without=unused), f"{entry.stem} has not run yet.")
    if asked and output == "table":
        click.echo("\n" + table(list(map(_asked_row, asked))))


def _run_meant(asked: Intervention, runs: list[Run]) -> Run:
    """The last of its version by then. One whose runs have left the history goes with the oldest that is left."""
    by_then = [run for run in runs if (run.created_at or asked.at) <= asked.at]
    own = [run for run in by_then if run.hash == asked.hash and asked.job in ("", run.job)]
    return (own or by_then or runs[:1])[-1]


def _asked_row(asked: Intervention) -> dict[str, str]:
    return {
        "AT": timestamp(asked.at),
        "HASH": asked.hash,
        "COMMAND": asked.command,
        "BY": asked.by,
        "REASON": asked.reason,
    }


def _row(run: Run, changed: str) -> dict[str, str]:
    return {
        "STARTED": timestamp(run.started_at or run.created_at),
        "HASH": run.hash,
        "JOB": run.job,
        "STATE": run.state,
        "ATTEMPTS": str(attempts(run) or ""),
        "DURATION": duration(run, now()),
        "CHANGED": changed,
        "MESSAGE": "; ".join(filter(None, (message(run), run.note))),
    }
