"""`jobledger delete`."""

import click

from jobledger.api.jobs import delete_job
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.core.errors import printable


@click.command()
@click.argument("name")
@options.with_cluster
@click.option("--wait", is_flag=True, help="Wait until it and its pods are gone. Exits 4 on a timeout.")
@options.timeout
def delete(cluster: Cluster, name: str, wait: bool, timeout: float | None) -> None:
    """Delete the Job NAME after its pods. It is no error if there is none."""
    name = name.removeprefix("job/")
    existed = delete_job(name, wait=wait, timeout=timeout, client=cluster.client)
    click.echo(printable(f"job/{name} {('deleted' if wait else 'is being deleted') if existed else 'does not exist'}"))
