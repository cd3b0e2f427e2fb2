"""`jobledger adopt`."""

import re

import click

from jobledger.api import reading
from jobledger.api.adopt import candidates
from jobledger.api.commands import execute
from jobledger.api.plan import Planner
from jobledger.cli import advice, options, sources
from jobledger.cli.helm.command_line import CommandLine, Flag, PassThrough
from jobledger.cli.options import Cluster
from jobledger.cli.output import NO, note
from jobledger.core.deploys.predecessors import newest_job
from jobledger.core.engine.commands import Adopt, check_idle
from jobledger.core.errors import JobledgerError, printable
from jobledger.core.views.entries import Entry, blank


@click.command(cls=PassThrough, options_metavar="[OPTIONS] STEM | -f FILE | RELEASE CHART [HELM FLAGS]")
@options.with_cluster
@click.option("--hash", "version", metavar="HASH", help="With STEM: the version. Default: that of its completed Job.")
@click.option("--no-render", is_flag=True, help="For delegated Jobs that are deployed without the post-renderer.")
def adopt(cluster: Cluster, line: CommandLine, version: str | None, no_render: bool) -> int:
    """Mark versions as done without running them, so that moving to --managed or to run: once runs nothing.

    Given manifests or a chart, with any of the post-renderer's flags, it adopts each Job that has completed as they
    describe it, and exits 3 if it had to leave any out.
    """
    if len(line.positional) == 1 and not line.flags:
        _adopt_stem(cluster, line.positional[0], version)
        return 0
    if version:
        raise click.UsageError("--hash goes with one STEM; drop the other arguments")
    line = line if no_render else line._replace(flags=[*line.flags, Flag("--managed")])
    cluster, manifests, events, release = sources.load(cluster, line, "adopt", render=False if no_render else None)
    found = list(candidates(Planner(cluster.client, manifests, "helm", release), events))
    for each in found:
        check_idle(each.entry, "adopt")
    for entry, command, doubt in found:
        if doubt:
            words = command.stem, "--hash", command.version, "-n", entry.namespace
            remedy = advice.command_line(cluster, "adopt", *words)
            note(f"{command.stem} is not adopted: {doubt}. It will run, unless you say: {remedy}")
        else:
            click.echo(printable(execute(cluster.client, entry, command)))
    if not found:
        note("Nothing to adopt: no Job here is about to become managed, or to run under run: once.")
    return NO if any(each.doubt for each in found) else 0


def _adopt_stem(cluster: Cluster, stem: str, version: str | None) -> None:
    client = cluster.client
    entries = reading.status(client=client)
    if version:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", version) or not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,62}", stem):
            raise click.UsageError(f"{stem[:70]} {version[:70]} is no stem and hash; see jobledger plan -o json")
        entry = next((each for each in entries if each.stem == stem and each.kind != "CronJob"), None)
        if entry is None:
            note(f"Namespace {client.namespace} has no Job or ledger named {stem}, so check the spelling.")
    else:
        entry = reading.find(entries, stem, client.namespace)
        check_idle(entry, "adopt")
        stem, version = entry.stem, _completed_version(entry)
        if not version:
            raise JobledgerError(f"{stem} has no completed Job with a hash; pass --hash, or RELEASE CHART")
    click.echo(printable(execute(client, entry or blank(client.namespace, stem), Adopt(stem, version))))


def _completed_version(entry: Entry) -> str:
    if entry.delegated:
        return entry.run.hash if entry.run and entry.run.state.is_success else ""
    job = newest_job(entry.observed) if entry.kind != "CronJob" else None
    return job.hash if job and job.verdict and job.verdict.succeeded else ""
