"""`rerun`, `adopt` and `prune`. Whatever they delete is recorded first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from jobledger.api.jobs import delete_job
from jobledger.api.planning import Planner, newest_job, stem_of
from jobledger.api.reading import now, with_logs
from jobledger.core import mending, names
from jobledger.core.engine.records import with_observations
from jobledger.core.engine.world import World
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Meta
from jobledger.core.report import Entry
from jobledger.core.tree import text
from jobledger.kube import kinds, ledgers
from jobledger.kube.client import Client
from jobledger.kube.errors import Refused


def record(client: Client, world: World, release: str = "") -> Ledger:
    """Write what is seen of a stem's Jobs to its ledger. A run that is not in view is left as it is."""
    world = with_logs(client, world)
    seen = {job.meta.uid for job in world.jobs}

    def change(ledger: Ledger) -> Ledger:
        observed = with_observations(ledger, world, now(), every_job=True)
        for run in observed.runs:
            ledger = ledger.record(run) if run.uid in seen else ledger
        return ledger

    return ledgers.update(client, world.namespace, world.ledger_name, change, release)


def rerun(client: Client, entry: Entry, *, force: bool = False) -> str:
    """Arrange for the current version to run again, and say how it will."""
    world, state = entry.world, entry.status.state
    if entry.kind == "CronJob" or entry.status.schedule:
        raise JobledgerError(
            f"{entry.stem} runs on a schedule; start one run with kubectl create job --from=cronjob/NAME"
        )
    mending.check_idle(entry, "rerun")
    if not state or not state.is_over or entry.run is None:
        raise JobledgerError(f"{entry.stem} is {state}, and has yet to run: {entry.status.message}")
    if state.releases and not force:
        raise JobledgerError(f"{entry.stem} is {state}; pass --force to run it all the same")
    if world.resource:
        turn = entry.run.turn
        ledgers.update(client, entry.namespace, entry.ledger, lambda ledger: mending.with_rerun(ledger, turn, now()))
        for job in world.jobs:
            if job.is_stand_in and job.hash == entry.status.hash and job.verdict:
                client.delete(kinds.JOB, job.meta)
        return f"{entry.stem} will run again now; follow it with: jobledger logs -f {entry.stem} -n {entry.namespace}"
    if not any(job.meta.uid == entry.run.uid for job in world.jobs):
        return f"{entry.stem} has no Job left, so the next deploy runs it"
    record(client, world, entry.release)
    delete_job(entry.run.job, entry.namespace, client=client)
    return f"recorded and deleted Job {entry.run.job}; the next deploy runs it again"


def adopt(client: Client, namespace: str, stem: str, version: str, entry: Entry | None) -> None:
    if entry and entry.world.resource:
        raise JobledgerError(
            f"ManagedJob {stem} exists, and has decided already; adopt before deploying with --managed"
        )
    if entry:
        mending.check_idle(entry, "adopt")
    release = entry.release if entry else ""
    ledgers.update(
        client, namespace, names.ledger_name(stem), lambda old: mending.with_adoption(old, version, now()), release
    )


class Candidate(NamedTuple):
    namespace: str
    stem: str
    hash: str
    entry: Entry | None
    doubt: str
    """Why it may not have run yet."""


def candidates(planner: Planner, namespace: str) -> Iterator[Candidate]:
    """The ManagedJobs of a stream. Adopting one that has not really run would skip a migration."""
    for manifest in planner.manifests():
        if manifest.kind != "ManagedJob":
            continue
        entry = planner.entry(manifest)
        job = newest_job(entry.world) if entry else None
        if job is None:
            doubt = "no Job of it is left to compare with"
        elif job.verdict and not job.verdict.succeeded:
            doubt = f"Job {job.meta.name} failed"
        elif job.hash == text(manifest.value, "spec", "hash"):
            doubt = ""
        else:
            causes = planner.causes(manifest, job, same_references=True)
            doubt = f"it differs from Job {job.meta.name} ({'; '.join(causes[:3])})" if causes else ""
        yield Candidate(
            manifest.namespace or namespace, stem_of(manifest), text(manifest.value, "spec", "hash"), entry, doubt
        )


class Litter(NamedTuple):
    kind: kinds.Kind
    meta: Meta
    why: str
    entry: Entry


def litter(client: Client, entries: list[Entry]) -> Iterator[Litter]:
    for entry in entries:
        for job in mending.superseded_jobs(entry):
            yield Litter(kinds.JOB, job.meta, "superseded", entry)
        if entry.stored and mending.is_orphaned(entry) and not _may_be_installed(client, entry):
            yield Litter(kinds.CONFIG_MAP, entry.stored, "orphaned", entry)


def remove(client: Client, item: Litter) -> None:
    if item.kind is kinds.JOB:
        own = tuple(job for job in item.entry.world.jobs if job.meta.uid == item.meta.uid)
        record(client, replace(item.entry.world, jobs=own), item.entry.release)
    # A ledger that was written to meanwhile is in use again.
    client.delete(item.kind, item.meta, if_unchanged=item.kind is kinds.CONFIG_MAP)


def _may_be_installed(client: Client, entry: Entry) -> bool:
    """Whether a hook's ledger may belong to a live Helm release. Only the names of Helm's Secrets are fetched."""
    if entry.kind != "Hook":
        return False
    try:
        return client.exists(
            kinds.SECRET, entry.namespace, "owner=helm" + f",name={entry.release}" * bool(entry.release)
        )
    except Refused:
        return True
