"""`jobledger logs`."""

import os
import signal
from collections.abc import Iterable

import click

from jobledger.api import past_logs, reading
from jobledger.api.logs import LogStreams
from jobledger.cli import options
from jobledger.cli.options import Cluster
from jobledger.cli.output import note
from jobledger.core.cluster.objects import Pod
from jobledger.core.views.entries import Entry
from jobledger.kube.client import Client


@click.command()
@options.with_stem
@click.option(
    "-f", "--follow", is_flag=True, help="Wait for it to start, and go on through its attempts until it ends."
)
@click.option("--hash", "version", metavar="HASH", help="Take the latest run of this version.")
@click.option("--back", type=click.IntRange(0), default=0, metavar="N", help="Go back this many runs that had a Job.")
@click.option("--attempt", type=click.IntRange(1), metavar="N", help="Take this attempt of the run. The first is 1.")
def logs(
    cluster: Cluster, stem: str, release: str | None, follow: bool, version: str | None, back: int, attempt: int | None
) -> None:
    """Print the log of a run of STEM: from its pod, or once that is gone, as it was kept."""
    if follow and (version or back or attempt):
        raise click.UsageError("--follow is for the latest run; drop it, or drop --hash, --back and --attempt")
    entry = reading.look_up(cluster.client, stem, release=release)
    if follow and not _has_ended(entry):
        _follow(cluster.client, stem, release)
        return
    run = past_logs.chosen_run(entry, version, back)
    if run is not entry.run and not (version or back):
        note(f"{entry.stem} is {entry.status.state}, with no Job. This is its earlier Job {run.job}:")
    _print(past_logs.lines(cluster.client, entry, run, attempt, note))


def _has_ended(entry: Entry) -> bool:
    run = entry.run
    return run is not None and (run.state.is_over or run.is_stalled) and not entry.is_foreseen(run)


def _follow(client: Client, stem: str, release: str | None) -> None:
    streams, said = LogStreams(client, _write, note), ""
    for entries in reading.follow(client, client.namespace, 10):
        if entries is None:
            continue
        entry = reading.find(entries, stem, client.namespace, release)
        run = entry.run
        streams.follow(past_logs.pods_of(entry, run) if run else ())
        if run and _has_ended(entry):
            streams.drain(60 if run.final else 5)  # Without a verdict its containers may still run.
            if not streams.heard:
                _print(past_logs.lines(client, entry, run, None, note))
            return
        message = run.message if run else entry.status.message or ""
        if entry.status.state not in ("running", "pending") and message != said:
            note(f"{entry.stem} is {entry.status.state}: {(said := message)}")


def _write(pod: Pod, container: str, line: str) -> None:
    _print([past_logs.labelled(line, container, len(pod.workers))])


def _print(lines: Iterable[str]) -> None:
    try:
        for line in lines:
            click.echo(line)
    except BrokenPipeError:  # As after `| head`. This may be any thread, and the others would go on.
        os._exit(128 + signal.SIGPIPE)
