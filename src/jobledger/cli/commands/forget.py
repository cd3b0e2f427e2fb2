"""`jobledger forget`."""

from typing import Any

import click

from jobledger.api import interventions
from jobledger.cli import asking
from jobledger.cli.options import Cluster
from jobledger.core.errors import printable


@click.command()
@asking.with_consent
@click.option("--hash", required=True, help="The version to forget.")
def forget(cluster: Cluster, **given: Any) -> None:
    """Let a completed version of STEM run again, as after its schema was reverted."""
    click.echo(printable(interventions.forget(client=cluster.client, **given)))
