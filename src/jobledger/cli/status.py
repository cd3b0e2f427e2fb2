"""`jobledger status`: the latest run of every stem."""

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from jobledger.cli.tables import span, table
from jobledger.core import keys
from jobledger.core.errors import printable

if TYPE_CHECKING:
    from jobledger.core.report import Row


@click.command()
@click.option("-n", "--namespace", envvar="HELM_NAMESPACE", help="Default: that of the kube context.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table", help="Default: table.")
@click.option("--context", envvar="HELM_KUBECONTEXT", help="The kube context to use.")
@click.option("--kubeconfig", metavar="FILE", help="The kubeconfig file to use.")
def status(
    namespace: str | None, all_namespaces: bool, output: str, context: str | None, kubeconfig: str | None
) -> None:
    """Show the latest run of each Job and hook, and the last log lines of those that failed."""
    from jobledger.core import report
    from jobledger.core.objects import Job, Pod
    from jobledger.kube import kinds
    from jobledger.kube.client import Client
    from jobledger.kube.connection import connect

    client = Client(connect(kubeconfig, context))
    scope = None if all_namespaces else namespace or client.namespace
    config_maps = list(client.list(kinds.CONFIG_MAP, scope, keys.LEDGER))
    jobs = [Job.parse(job) for job in client.list(kinds.JOB, scope)]
    pods = [Pod.parse(pod) for pod in client.list(kinds.POD, scope, keys.JOB_NAME)]
    now = datetime.now(UTC)
    rows = report.rows(config_maps, jobs, pods, now)
    if output == "json":
        click.echo(json.dumps([as_json(row) for row in rows], indent=2))
    elif rows:
        click.echo(as_text(rows, now, with_namespace=all_namespaces))
    else:
        click.echo(f"No recorded or rendered Jobs in {f'namespace {scope}' if scope else 'any namespace'}.", err=True)


def as_json(row: "Row") -> dict[str, object]:
    run = row.run.model_dump(mode="json", by_alias=True)
    fields = ("state", "hash", "job", "exitCode", "reason", "message", "startedAt", "finishedAt", "failures")
    place = {"namespace": row.namespace, "stem": row.stem, "ledger": row.ledger}
    return place | {name: run[name] for name in fields} | {"log": row.run.log}


def as_text(rows: "list[Row]", now: datetime, *, with_namespace: bool) -> str:
    lines = [["NAMESPACE", "STEM", "STATE", "EXIT", "HASH", "AGE", "DURATION", "MESSAGE"]]
    logs = []
    for row in rows:
        run = row.run
        code = "" if run.exit_code is None else str(run.exit_code)
        age, duration = span(run.created_at, now), span(run.started_at, run.finished_at or now)
        message = f"{run.reason}: {run.message}" if run.reason not in _OBVIOUS_REASONS else run.message
        lines.append([row.namespace, row.stem, run.state, code, run.hash, age, duration, message])
        if run.log and not run.state.releases:
            name = f"{row.namespace}/{row.stem}" if with_namespace else row.stem
            logs.append("\n  ".join([f"\nLast log lines of {name}:", *run.log.split("\n")]))
    return "\n".join([table([line[0 if with_namespace else 1 :] for line in lines]), *map(printable, logs)])


_OBVIOUS_REASONS = ("", "Completed", "Error", "Running", "Starting")
