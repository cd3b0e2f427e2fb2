"""Which versions in some manifests have run already, and so may be adopted."""

from collections.abc import Iterator
from typing import NamedTuple

from jobledger.api.plan import Planner, newest_job, stem_of
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.commands import Adopt
from jobledger.core.manifest.tree import dig, text
from jobledger.core.views.entries import Entry
from jobledger_postrender.model.manifest import Manifest


class AdoptCandidate(NamedTuple):
    entry: Entry
    command: Adopt
    doubt: str
    """Why it may not have run yet."""


def candidates(planner: Planner) -> Iterator[AdoptCandidate]:
    """The ManagedJobs that are not deployed yet. Adopting one that has not really run would skip a migration."""
    for manifest in planner.manifests():
        if manifest.kind == "ManagedJob" and not dig(manifest.value, "spec", "schedule"):
            entry, version = planner.entry(manifest), text(manifest.value, "spec", "hash")
            if not entry.observed.resource:
                is_adopted = version in entry.observed.ledger.adopted
                doubt = "" if is_adopted else _doubt(planner, manifest, newest_job(entry.observed))
                yield AdoptCandidate(entry, Adopt(stem_of(manifest), version), doubt)


def _doubt(planner: Planner, manifest: Manifest, job: Job | None) -> str:
    if job is None:
        return "no Job of it is left to compare with"
    if not (job.verdict and job.verdict.succeeded):
        return f"Job {job.meta.name} has not completed"
    if job.hash == text(manifest.value, "spec", "hash"):
        return ""
    # A hash also covers what no comparison shows, such as a rerun token.
    if (causes := planner.causes(manifest, job, same_references=True)) or job.hash:
        return f"it differs from Job {job.meta.name} ({'; '.join(causes[:3]) or 'its hash'})"
    if edited := planner.config_edited_since(manifest, job):
        return f"ConfigMap {edited} was written after Job {job.meta.name} started"
    return ""
