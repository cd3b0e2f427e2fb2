"""Rules for a Job's own metadata and mutable fields. Patches are relative to the manifest."""

from collections.abc import Iterator

from jobledger.core import keys
from jobledger.core.patch import Operation, discard, merge
from jobledger.core.tree import Path, mapping
from jobledger.core.version import __version__
from jobledger_postrender.job import Job
from jobledger_postrender.settings import Settings


def rename(job: Job, name: str) -> Iterator[Operation]:
    """Emit `name` or `generateName`, never both: Helm 4 refuses that."""
    value = job.manifest.value
    if job.named_by_deployer:
        yield from merge(value, ("metadata",), {"generateName": name + "-"})
        yield from discard(value, ("metadata",), "name")
    else:
        yield from merge(value, ("metadata",), {"name": name})
        yield from discard(value, ("metadata",), "generateName")


def drop_ttl(job: Job) -> Iterator[Operation]:
    """A deployer recreates a Job that was cleaned up. The Job's presence is the memory that it ran."""
    if job.is_plain and job.naming == "hash" and not job.options.keep_ttl:
        yield from discard(job.manifest.value, ("spec",), "ttlSecondsAfterFinished")


def annotate(job: Job, owner: Path, digest: str) -> Iterator[Operation]:
    annotations = {keys.HASH: digest, keys.STEM: job.stem}
    if not job.options.log_tail:
        annotations[keys.LOG_TAIL] = "false"
    return merge(job.manifest.value, (*owner, "metadata", "annotations"), annotations)


def remember_name(job: Job) -> Iterator[Operation]:
    """Rules match the name that the chart gave, so a second render needs it where the stem does not tell."""
    if not job.is_rendered and job.old_name != job.stem:
        yield from merge(job.manifest.value, ("metadata", "annotations"), {keys.ORIGINAL_NAME: job.old_name})


def label(job: Job, owner: Path, settings: Settings) -> Iterator[Operation]:
    path = (*owner, "metadata", "labels")
    labels = mapping(job.manifest.value, *path)
    # Kubernetes gives a Job with no labels those of its pods, and our label would stop that. So does Helm's.
    is_job = (*owner, "spec") == job.spec_path
    if not labels and is_job and not (job.is_plain and settings.target == "helm"):
        labels = mapping(job.spec, "template", "metadata", "labels")
    release = {keys.INSTANCE: settings.release} if settings.release else {}
    return merge(job.manifest.value, path, release | labels | {keys.VERSION: __version__})
