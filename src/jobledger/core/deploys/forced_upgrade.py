"""Helm's `--force` replaces each object that exists, and Kubernetes refuses that for a Job: its selector would go."""

from collections.abc import Sequence

from jobledger.core.cluster.objects import Job
from jobledger.core.deploys.early_stop import ReleaseObject
from jobledger.core.errors import JobledgerError
from jobledger.core.manifest.tree import dig


def stand_ins_in_the_way(objects: Sequence[ReleaseObject], release: str, *, retries: bool) -> list[Job]:
    """These may be deleted, since the deploy brings them back. Raises for a plain Job, which would run again.

    With `retries`, failed Jobs are about to be deleted on request.
    """
    existing = [job for item in objects if (job := item.job) and not dig(item.wanted, "spec", "manualSelector")]
    # Admission puts back what a delegated Job would lose.
    own = [job for job in existing if job.meta.helm_release == release and not job.is_delegated]
    for job in own:
        has_failed = job.verdict is not None and not job.verdict.succeeded
        if not job.is_stand_in and not (retries and has_failed):
            raise JobledgerError(
                f"a forced upgrade would fail on Job {job.meta.name}, which Kubernetes lets nobody replace, and "
                "deleting it would run it again; drop --force or --force-replace. Nothing was changed"
            )
    return [job for job in own if job.is_stand_in]
