"""Carrying out what the engine decides of a command, such as `Rerun` or `Adopt`."""

from collections.abc import Sequence
from dataclasses import replace

from jobledger.api.reading import now
from jobledger.api.recording import record_before_deleting
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.commands import Command, Decision
from jobledger.core.engine.launching.owners import owned_by_ledger
from jobledger.core.manifest.tree import Tree
from jobledger.core.views.entries import Entry
from jobledger.kube import kinds, ledgers, listing
from jobledger.kube.client import Client


def execute(client: Client, entry: Entry, command: Command) -> str:
    """Says what has come of it. Raises, having changed nothing, if it is refused."""
    decision = decision_on(client, entry, command)
    carry_out(client, entry, decision)
    return decision.message


def decision_on(client: Client, entry: Entry, command: Command) -> Decision:
    listing.check_complete(client, entry.observed)
    return command.decide(entry, now())


def carry_out(client: Client, entry: Entry, decision: Decision) -> None:
    if decision.deletes_first:
        _delete(client, entry, decision.deletions)
    if update := decision.update:
        ledgers.update(client, entry.namespace, update.name, update.change, update.release)
    if not decision.deletes_first:
        _delete(client, entry, decision.deletions)
    if decision.approval:
        metadata: Tree = {"namespace": entry.namespace, "name": entry.stem}
        if entry.stored:  # It goes when the ledger does.
            metadata["ownerReferences"] = [owned_by_ledger(replace(entry.observed, ledger_uid=entry.stored.uid))]
        client.apply(kinds.JOB_APPROVAL, {"metadata": metadata, "spec": decision.approval.as_json()})


def _delete(client: Client, entry: Entry, jobs: Sequence[Job]) -> None:
    if not all(job.is_request for job in jobs):
        record_before_deleting(client, entry, entry.observed.jobs)
    for job in jobs:
        client.delete(kinds.JOB, job.meta)  # By UID: a deployer may have put a running Job in its place by now.
