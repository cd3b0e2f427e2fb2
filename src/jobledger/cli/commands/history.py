"""`jobledger history`."""

import click

from jobledger.api.reading import look_up, now, runs_of
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.cli.output import attempts, duration, message, run_as_json, show, table
from jobledger.core.ledger import Run
from jobledger.core.ledger.codec import timestamp
from jobledger.core.views.entries import changes


@click.command()
@options.with_stem
@options.output
def history(cluster: Cluster, stem: str, release: str | None, output: str) -> None:
    """Show the past runs of STEM, oldest first, and what changed between them."""
    entry = look_up(cluster.client, stem, release=release)
    runs = runs_of(entry)
    told = list(zip(runs, changes(runs), strict=True))
    rows = [_row(run, changed) for run, changed in told]
    objects = [
        run_as_json(run) | {"changed": changed, "note": run.note, "delegated": bool(run.requests)}
        for run, changed in told
    ]
    unused = ["JOB"] * (not any(run.requests for run in runs))  # A copy has a name that nobody could guess.
    show(output, objects, dict, lambda: table(rows, without=unused), f"{entry.stem} has not run yet.")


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
