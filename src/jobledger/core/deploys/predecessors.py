"""Which release's part of a stem a manifest follows on from. Another release's Job is no predecessor."""

from collections.abc import Sequence

from jobledger.core.cluster.objects import Meta
from jobledger.core.manifest.tree import Tree, text
from jobledger.core.views.entries import Entry


def own_entry(entry: Entry, manifest: Tree, release: str) -> Entry | None:
    """`entry` is any of the stem's. Without Helm's `release`, the manifest's name and label have to tell."""
    sharers = (entry, *entry.others)
    if text(manifest, "kind") == "ManagedJob" and (held := [each for each in sharers if each.observed.resource]):
        return held[0]
    if not entry.others:  # A label that differs may only have changed.
        return None if release and entry.helm_releases and release not in entry.helm_releases else entry
    found = [each for each in sharers if each.release == release] if release else _likely(sharers, Meta.parse(manifest))
    return found[0] if len(found) == 1 else None


def _likely(sharers: Sequence[Entry], meta: Meta) -> list[Entry]:
    namesakes = [each for each in sharers if each.observed.job_named(meta.name)]
    labelled = [each for each in sharers if any(job.meta.release == meta.release for job in each.observed.jobs)]
    return namesakes or [each for each in sharers if each.release == meta.release] or labelled
