"""The newest request outranks a resource that disagrees with it.

Helm's client-side patch of a custom resource holds only what differs from the last *deployed* manifest. After a
failed deploy it leaves that deploy's fields behind, or is empty. But a stand-in is a Job, which Helm creates or
patches as it should. So the resource is restored from the stand-in, once for each request: later edits stand.
A server-side apply leaves nothing behind, and would conflict with ours, so its resource is never written to.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Job
from jobledger.core.engine.actions import PatchJob, RestoreResource, Step, WakeAt
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import rendering
from jobledger.core.identity.hashing import digest
from jobledger.core.ledger import State
from jobledger.core.resources import Resource

# How long a deployer may take from the stand-in to the resource. In between it applies what the run may need.
DEPLOY_TIME = timedelta(seconds=5)


def steps(observed: Observed, now: datetime) -> Iterator[Step]:
    resource = observed.resource
    if resource is None or resource.kind != "ManagedJob":
        return
    unheard = [job for job in observed.stand_ins if job.has_new_request and not is_of_another_release(job, observed)]
    newest = max((job for job in unheard if _is_newest_word(job, resource, observed)), key=_age, default=None)
    # The others go first. Left for later, one of them would pass for the newest.
    if outranked := [job for job in unheard if job is not newest]:
        yield from map(_heard, outranked)
    elif newest and not _may_be_abandoned(newest, resource, observed):
        yield _granted(newest, resource, observed, now)


def wanted_stand_ins(observed: Observed) -> list[Job]:
    """Those of the version that the resource asks for. A token that was set by hand is on no stand-in."""
    resource = observed.resource
    if resource is None or resource.spec is None:
        return []
    tokens = {job.meta.uid: job.meta.annotations.get(keys.RERUN, "") for job in observed.stand_ins}
    same = [job for job in observed.stand_ins if job.hash == resource.hash]
    exact = [job for job in same if tokens[job.meta.uid] == (resource.spec.rerun or "")]
    return exact or [
        job for job in same if not (token := tokens[job.meta.uid]) or digest(token) in observed.ledger.tokens
    ]


def is_of_another_release(stand_in: Job, observed: Observed) -> bool:
    releases = {stand_in.meta.helm_release, observed.resource.meta.helm_release if observed.resource else ""}
    return len(releases - {""}) > 1


def was_overwritten(stand_in: Job, resource: Resource) -> bool:
    """Whether a later deploy than the one that made it has written to the resource."""
    return (stand_in.meta.created or LONG_AGO) + DEPLOY_TIME < (resource.written or LONG_AGO)


def is_ahead(stand_in: Job, resource: Resource, now: datetime) -> bool:
    """Whether its deployer may be about to change the resource, if only in what the hash leaves out."""
    is_new = now < (stand_in.meta.created or now) + DEPLOY_TIME
    rendered = rendering.requested(stand_in.meta.annotations) if is_new else {}
    return bool(rendered) and not _agrees(resource, Resource.parse(rendered))


def _granted(stand_in: Job, resource: Resource, observed: Observed, now: datetime) -> Step:
    rendered = rendering.requested(stand_in.meta.annotations)
    wanted = Resource.parse(rendered)
    if not rendered or wanted.hash != stand_in.hash or _agrees(resource, wanted):
        return _heard(stand_in)
    would_run = observed.ledger.versions.get(wanted.hash) is not State.COMPLETED
    if would_run and resource.hash != wanted.hash and now < (due := (stand_in.meta.created or now) + DEPLOY_TIME):
        return WakeAt(due)
    return RestoreResource(resource, rendered, _heard(stand_in))


def _is_newest_word(stand_in: Job, resource: Resource, observed: Observed) -> bool:
    if stand_in.hash == resource.hash:
        return True
    created = stand_in.meta.created or LONG_AGO
    has_successor = any(created < (other.meta.created or LONG_AGO) for other in observed.stand_ins)
    return not (stand_in.started or has_successor or was_overwritten(stand_in, resource))


def _may_be_abandoned(stand_in: Job, resource: Resource, observed: Observed) -> bool:
    """Whether its deploy may have been cut short, and been followed by one that passed without a write.

    A patch leaves the hash alone only for a version that was deployed before, so an unknown one can wait for it.
    """
    has_passed = any(job.hash == resource.hash and job.verdict and job.verdict.succeeded for job in observed.stand_ins)
    return has_passed and stand_in.hash not in (resource.hash, *observed.ledger.versions)


def _age(stand_in: Job) -> tuple[datetime, int, str]:
    """Times are in whole seconds. Nothing has written to a new stand-in, so its version tells the rest."""
    return stand_in.meta.created or LONG_AGO, len(stand_in.meta.version), stand_in.meta.version


def _agrees(resource: Resource, wanted: Resource) -> bool:
    ours, theirs = resource.meta.annotations, wanted.meta.annotations
    compared = (*rendering.RESTORED, *(key for key in rendering.ADDED if key in theirs))
    return resource.spec == wanted.spec and all(ours.get(key) == theirs.get(key) for key in compared)


def _heard(stand_in: Job) -> PatchJob:
    return PatchJob("acknowledge", stand_in, {"metadata": {"annotations": {keys.HEARD: stand_in.request}}})
