"""Which versions in some manifests have run already, and so may be adopted."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from jobledger.api.plan import Planner, stem_of
from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Job
from jobledger.core.deploys.predecessors import newest_job
from jobledger.core.engine.commands import Adopt
from jobledger.core.manifest.tree import dig, text
from jobledger.core.views.delegated import last_run
from jobledger.core.views.entries import Entry
from jobledger_postrender.model.manifest import Manifest


class AdoptCandidate(NamedTuple):
    entry: Entry
    command: Adopt
    doubt: str
    """Why it may not have run yet."""


def candidates(planner: Planner, events: Collection[str]) -> Iterator[AdoptCandidate]:
    """The ManagedJobs that are not deployed yet, and the delegated Jobs that `run: once` would run.

    Adopting one that has not really run would skip a migration.
    """
    for manifest in planner.manifests():
        if manifest.kind == "Job":
            yield from _if_delegated(planner, manifest, events)
        elif manifest.kind == "ManagedJob" and not dig(manifest.value, "spec", "schedule"):
            entry, version = planner.entry(manifest), text(manifest.value, "spec", "hash")
            if not entry.observed.resource:
                is_adopted = version in entry.observed.ledger.adopted
                doubt = "" if is_adopted else _doubt(planner, manifest, newest_job(entry.observed))
                yield AdoptCandidate(entry, Adopt(stem_of(manifest), version), doubt)


def _if_delegated(planner: Planner, manifest: Manifest, events: Collection[str]) -> Iterator[AdoptCandidate]:
    planned = planner.planned(manifest, events)
    if not planned.runs_once or planned.forecast.action == "skip":
        return
    entry = planner.entry(manifest)
    own = (job for job in entry.observed.jobs if not (job.is_stand_in or job.epoch))
    job, last = max(own, key=lambda job: job.meta.created or LONG_AGO, default=None), last_run(entry.observed.ledger)
    # A hook's Job is often gone. Then only a hash in the ledger shows that it was this version.
    hashes = {planned.hash, text(manifest.annotations, keys.HASH)} - {""}
    if last and last.state.is_success and last.hash in hashes:
        # A pre- hook's stamp covers ConfigMaps that came only after it had run.
        edited = "" if last.requests else planner.config_edited_since(manifest, last.started_at)
        doubt = edited and f"ConfigMap {edited} was written after Job {last.job} started"
    else:
        doubt = _doubt(planner, manifest, job)
    yield AdoptCandidate(entry, Adopt(planned.stem, planned.hash), doubt)


def _doubt(planner: Planner, manifest: Manifest, job: Job | None) -> str:
    if job is None:
        return "no Job of it is left to compare with"
    if not (job.verdict and job.verdict.succeeded):
        return f"Job {job.meta.name} has not completed"
    if job.hash and job.hash == (text(manifest.value, "spec", "hash") or text(manifest.annotations, keys.HASH)):
        return ""
    # A hash also covers what no comparison shows, such as a rerun token.
    if (causes := planner.causes(manifest, job, same_references=True)) or job.hash:
        return f"it differs from Job {job.meta.name} ({'; '.join(causes[:3]) or 'its hash'})"
    if edited := planner.config_edited_since(manifest, job.started):
        return f"ConfigMap {edited} was written after Job {job.meta.name} started"
    return ""
