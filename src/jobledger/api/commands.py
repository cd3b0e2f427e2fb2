"""Carrying out what the engine decides of a command, such as `Rerun` or `Adopt`."""

from jobledger.api.reading import now
from jobledger.api.recording import record_before_deleting
from jobledger.core.engine.commands import Command
from jobledger.core.views.entries import Entry
from jobledger.kube import kinds, ledgers, listing
from jobledger.kube.client import Client


def execute(client: Client, entry: Entry, command: Command) -> str:
    """Says what has come of it. Raises, having changed nothing, if it is refused."""
    listing.check_complete(client, entry.observed)
    message, update, deletions = command.decide(entry, now())
    if update:
        ledgers.update(client, entry.namespace, update.name, update.change, update.release)
    if not all(job.is_request for job in deletions):
        record_before_deleting(client, entry, entry.observed.jobs)
    for job in deletions:
        client.delete(kinds.JOB, job.meta)  # By UID: a deployer may have put a running Job in its place by now.
    return message
