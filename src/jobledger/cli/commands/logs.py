"""`jobledger logs`."""

import os
import signal

import click

from jobledger.api import reading
from jobledger.api.logs import LogStreams, safe_lines
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.cli.output import note
from jobledger.core.cluster.objects import LONG_AGO, Pod
from jobledger.core.errors import JobledgerError, printable
from jobledger.core.ledger import Run
from jobledger.core.views.entries import Entry
from jobledger.kube.client import Client
from jobledger.kube.errors import Refused


@click.command()
@options.with_stem
@click.option(
    "-f", "--follow", is_flag=True, help="Wait for it to start, and go on through its attempts until it ends."
)
def logs(cluster: Cluster, stem: str, release: str | None, follow: bool) -> None:
    """Print the logs of STEM's latest run, or the tail that its ledger kept once the pod is gone."""
    entry = reading.look_up(cluster.client, stem, release=release)
    if follow and not _has_ended(entry):
        _follow(cluster.client, stem, release)
        return
    run = next((run for run in (entry.run, *reversed(entry.observed.ledger.runs)) if run and run.uid), None)
    if run is None:
        raise JobledgerError(f"{entry.stem} has not run: {entry.status.message}")
    if run is not entry.run:
        note(f"{entry.stem} is {entry.status.state}, with no Job. This is its earlier Job {run.job}:")
    if not any(_print_pod(cluster.client, pod) for pod in reversed(_pods(entry, run))):
        _print_tail(entry, run)


def _has_ended(entry: Entry) -> bool:
    run = entry.run
    return run is not None and (run.state.is_over or run.is_stalled) and not entry.is_foreseen(run)


def _pods(entry: Entry, run: Run) -> list[Pod]:
    own = (pod for pod in entry.observed.pods if pod.job_uid == run.uid)
    return sorted(own, key=lambda pod: pod.meta.created or LONG_AGO)


def _print_pod(client: Client, pod: Pod) -> bool:
    """Whether it had a log to give."""
    started = [container for container in pod.workers if container.running or container.exit or container.last_exit]
    try:
        for container in started:
            for line in safe_lines(client.log_lines(pod.meta.namespace, pod.meta.name, container.name, follow=False)):
                _write(pod, container.name, line)
    except Refused as error:
        if error.code == 403:
            raise
        return False
    return bool(started)


def _print_tail(entry: Entry, run: Run) -> None:
    if run.log:
        note(f"Job {run.job} has no live log. These last lines were recorded:")
        click.echo(printable(run.log))
    else:
        note(f"Job {run.job} has no log, live or recorded. It is {run.state}: {run.message}")


def _follow(client: Client, stem: str, release: str | None) -> None:
    streams, said = LogStreams(client, _write, note), ""
    for entries in reading.follow(client, client.namespace, 10):
        if entries is None:
            continue
        entry = reading.find(entries, stem, client.namespace, release)
        run = entry.run
        streams.follow(_pods(entry, run) if run else ())
        if run and _has_ended(entry):
            streams.drain(60 if run.final else 5)  # Without a verdict its containers may still run.
            if not streams.heard:
                _print_tail(entry, run)
            return
        message = run.message if run else entry.status.message or ""
        if entry.status.state not in ("running", "pending") and message != said:
            note(f"{entry.stem} is {entry.status.state}: {(said := message)}")


def _write(pod: Pod, container: str, line: str) -> None:
    try:
        click.echo(f"[{container}] {line}" if len(pod.workers) > 1 else line)
    except BrokenPipeError:  # As after `| head`. This may be any thread, and the others would go on.
        os._exit(128 + signal.SIGPIPE)
