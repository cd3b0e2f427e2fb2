"""`jobledger history`."""

import click

from jobledger.api.reading import now, runs_of
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.cli.output import attempts, duration, emit, explanation, note, run_as_json, table
from jobledger.core.ledger.codec import timestamp
from jobledger.core.views.entries import changes


@click.command()
@options.stem
@options.with_cluster
@options.whose
@options.output
def history(cluster: Cluster, stem: str, release: str | None, output: str) -> None:
    """Show the past runs of STEM, oldest first, and what changed between them."""
    entry = cluster.entry(stem, release)
    runs = runs_of(entry)
    told = list(zip(runs, changes(runs), strict=True))
    if output != "table":
        emit([run_as_json(run) | {"changed": changed} for run, changed in told], output)
    elif not runs:
        note(f"{entry.stem} has not run yet.")
    else:
        rows = [
            {
                "STARTED": timestamp(run.started_at or run.created_at),
                "HASH": run.hash,
                "STATE": run.state,
                "ATTEMPTS": str(attempts(run) or ""),
                "DURATION": duration(run, now()),
                "CHANGED": changed,
                "MESSAGE": "" if run.message == run.state else explanation(run.reason, run.message),
            }
            for run, changed in told
        ]
        click.echo(table(rows))
