"""`jobledger resolve`."""

from typing import Any

import click

from jobledger.api import interventions
from jobledger.cli import asking
from jobledger.cli.options import Cluster
from jobledger.core.errors import printable


@click.command()
@asking.with_consent
@click.option("--hash", default="", help="The version that is meant. Default: the current one.")
def resolve(cluster: Cluster, **given: Any) -> None:
    """Mark a failed or lost version of STEM as done, once you have mended it by hand."""
    click.echo(printable(interventions.resolve(client=cluster.client, **given)))
