"""`jobledger rerun`."""

import click

from jobledger.api.commands import execute
from jobledger.api.reading import look_up
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.core.engine.commands import Rerun
from jobledger.core.errors import printable


@click.command()
@options.with_stem
@click.option("--force", is_flag=True, help="Even if it completed or was skipped.")
def rerun(cluster: Cluster, stem: str, release: str | None, force: bool) -> None:
    """Run a failed Job again, keeping its earlier attempts and changing no manifest.

    The operator runs a ManagedJob at once, and a delegated hook whose Job is still there. Any other Job is recorded
    and deleted, so that the next deploy runs it.
    """
    entry = look_up(cluster.client, stem, release=release)
    click.echo(printable(execute(cluster.client, entry, Rerun(stem, force))))
