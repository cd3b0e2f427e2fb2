"""`jobledger approve`."""

from typing import Any

import click

from jobledger.api import interventions
from jobledger.cli import asking
from jobledger.cli.options import Cluster
from jobledger.core.errors import printable


@click.command()
@asking.with_consent
@click.option("--hash", default="", help="The version that is meant. Default: the one that waits.")
def approve(cluster: Cluster, **given: Any) -> None:
    """Let one version of STEM run, where jobledger.dev/approval is required."""
    click.echo(printable(interventions.approve(client=cluster.client, **given)))
