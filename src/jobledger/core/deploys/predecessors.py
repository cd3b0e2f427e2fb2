"""Which release's part of a stem a manifest follows on from. Another release's Job is no predecessor."""

from collections.abc import Sequence

from jobledger.core.cluster.objects import LONG_AGO, Job, Meta
from jobledger.core.engine.observed import Observed
from jobledger.core.manifest.tree import Tree, text
from jobledger.core.views.entries import Entry


def own_entry(entry: Entry, manifest: Tree, release: str) -> Entry | None:
    """`entry` is any of the stem's. Without Helm's `release`, the manifest's name and label have to tell."""
    sharers = (entry, *entry.others)
    if text(manifest, "kind") != "Job" and (held := [each for each in sharers if each.observed.resource]):
        return held[0]
    if not entry.others:  # A label that differs may only have changed.
        return None if release and entry.helm_releases and release not in entry.helm_releases else entry
    found = [each for each in sharers if each.release == release] if release else _likely(sharers, Meta.parse(manifest))
    return found[0] if len(found) == 1 else None


def newest_job(observed: Observed) -> Job | None:
    """Of the plain ones. A copy counts only where no Job of a deployer's is left."""
    real = (job for job in observed.jobs if not job.is_stand_in and not job.is_hook)
    return max(real, key=lambda job: (not job.copy_of, job.meta.created or LONG_AGO), default=None)


def newest_hook(observed: Observed) -> Job | None:
    hooks = (job for job in observed.jobs if job.is_hook and not job.copy_of)
    return max(hooks, key=lambda job: job.meta.created or LONG_AGO, default=None)


def _likely(sharers: Sequence[Entry], meta: Meta) -> list[Entry]:
    namesakes = [each for each in sharers if each.observed.job_named(meta.name)]
    labelled = [each for each in sharers if any(job.meta.release == meta.release for job in each.observed.jobs)]
    return namesakes or [each for each in sharers if each.release == meta.release] or labelled
