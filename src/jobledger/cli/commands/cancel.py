"""`jobledger cancel`."""

from typing import Any

import click

from jobledger.api import interventions
from jobledger.cli import asking, options
from jobledger.cli.options import Cluster
from jobledger.core.errors import printable


@click.command()
@asking.with_consent
@click.option("--hash", default="", help="The version to cancel, where one runs and another is queued.")
@options.timeout
def cancel(cluster: Cluster, **given: Any) -> None:
    """Stop the run of STEM, and fail whatever waits on it.

    It returns once the run has stopped, or exits 4 on a timeout.
    """
    click.echo(printable(interventions.cancel(client=cluster.client, **given)))
