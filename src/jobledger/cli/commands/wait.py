"""`jobledger wait`."""

import click

from jobledger.api.wait import wait_for_stem
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.cli.output import last_words
from jobledger.core.errors import printable


@click.command()
@options.with_stem
@click.option("--hash", "version", metavar="HASH", help="Wait for this version, which need not be deployed yet.")
@options.timeout
def wait(cluster: Cluster, stem: str, release: str | None, version: str | None, timeout: float | None) -> None:
    """Wait until STEM has completed or was skipped. Exits 3 if it came to nothing, and 4 on a timeout."""
    if version == "":  # As from an unset variable. Any version's outcome would then be taken for its.
        raise click.UsageError("--hash is empty; give a hash, or leave the flag out")
    with last_words():
        run = wait_for_stem(cluster.client, stem, version, timeout, release)
    click.echo(printable(f"{stem} {run.state}"))
