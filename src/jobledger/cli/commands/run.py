"""`jobledger run`."""

import click

from jobledger.api.jobs import run_replaceable_job, wait_for_job
from jobledger.cli import options
from jobledger.cli.helm import plugin
from jobledger.cli.options import Cluster
from jobledger.cli.output import last_words
from jobledger.cli.sources import read_manifests
from jobledger.core.errors import JobledgerError
from jobledger_postrender.stream.split import Stream


@click.command()
@click.option("-f", "--filename", required=True, metavar="FILE", help="A manifest of Jobs, or - for standard input.")
@options.with_cluster
@click.option("--replace", is_flag=True, help="Stop and replace a Job that is unfinished.")
@click.option("--wait", is_flag=True, help="Wait for each Job. Exits 3 if it fails, and 4 on a timeout.")
@options.timeout
def run(cluster: Cluster, filename: str, replace: bool, wait: bool, timeout: float | None) -> None:
    """Create each Job of a file, in place of its finished predecessor. An unfinished one is left alone."""
    source = "standard input" if filename == "-" else filename
    manifests = Stream(read_manifests(filename)).objects(lambda _: True)
    if other := next((each for each in manifests if not each.is_a("batch", "Job")), None):
        raise JobledgerError(f"{other} is not a Job; apply it with kubectl")
    if not manifests:
        raise JobledgerError(f"{source} holds no Job; give it one")
    client, namespace = cluster.client, cluster.namespace or plugin.chosen_namespace()
    for manifest in manifests:
        job = run_replaceable_job(manifest.value, namespace, replace=replace, timeout=timeout, client=client)
        if not job.up_to_date:
            raise JobledgerError(f"Job {job.name} is unfinished, and differs from {source}; wait, or pass --replace")
        click.echo(f"job/{job.name} {'created' if job.created else 'is unfinished, and was left alone'}")
        if wait:
            with last_words():
                wait_for_job(job.name, job.namespace, timeout=timeout, uid=job.uid, client=client)
            click.echo(f"job/{job.name} completed")
