"""`jobledger prune`."""

import os
import sys

import click

from jobledger.api import prune as pruning
from jobledger.api import reading
from jobledger.api.prune import PruneCandidate
from jobledger.cli import options, sources
from jobledger.cli.options import Cluster
from jobledger.cli.output import emit, note, span, table
from jobledger.kube.client import Client


@click.command()
@options.with_cluster
@options.all_namespaces
@options.release
@options.selector
@options.output
@click.option("-f", "--filename", metavar="FILE", help="The rendered manifests now deployed: their Jobs are current.")
@click.option("-y", "--yes", is_flag=True, help="Remove them without asking.")
@click.option("--dry-run", is_flag=True, help="Only show them.")
def prune(
    cluster: Cluster,
    all_namespaces: bool,
    release: str | None,
    selector: str | None,
    output: str,
    filename: str | None,
    yes: bool,
    dry_run: bool,
) -> None:
    """Show, then remove, finished Jobs of other versions than the current and ledgers that are all that is left."""
    client = cluster.client
    entries = reading.status(all_namespaces=all_namespaces, release=release, selector=selector, client=client)
    deployed = pruning.deployed_jobs(sources.read_manifests(filename), client.namespace) if filename else set()
    candidates = list(pruning.candidates(client, entries, deployed, os.environ.get("HELM_DRIVER", "")))
    found = [each for each in candidates if not each.doubt]
    rows = [
        {"NAMESPACE": each.meta.namespace, "KIND": each.kind.kind, "NAME": each.meta.name}
        | {"AGE": span(each.meta.created, reading.now()), "WHY": each.why}
        for each in found
    ]
    if output != "table":
        emit([{key.lower(): value for key, value in row.items() if key != "AGE"} for row in rows], output)
    elif rows:
        click.echo(table(rows, without=["NAMESPACE"] * (not all_namespaces)))
    if stems := sorted({entry.stem for entry in pruning.undecided(entries, deployed)}):
        note(f"Kept every version of {', '.join(stems)}: any may be current. Pass the rendered manifests with -f.")
    for each in candidates:
        if each.doubt:
            note(f"Kept {each.kind.kind} {each.meta.namespace}/{each.meta.name}: {each.doubt}.")
    if not found:
        note("Nothing to prune.")
    elif dry_run or not (yes or (sys.stdin.isatty() and click.confirm(f"Remove these {len(found)}?", err=True))):
        note("Nothing was removed. Pass --yes to remove them.")
    else:
        _remove(client, found)


def _remove(client: Client, found: list[PruneCandidate]) -> None:
    skipped = [each for each in found if not pruning.remove(client, each)]
    for each in skipped:
        note(f"Skipped {each.kind.kind} {each.meta.namespace}/{each.meta.name}: it has changed or gone meanwhile.")
    note(f"Removed {len(found) - len(skipped)}.")
