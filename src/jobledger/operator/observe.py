"""Observing one stem from the API server itself, before acting on it.

The ledger is read first. Whoever wrote it had seen the rest no later than we then do, and our own write to it
fails if anyone has written since. So no decision that is stored can rest on an older view than the last one did.

Requests are read even earlier. Writing to one needs no write to the ledger, so its own version is the only guard.
"""

from collections.abc import Iterator
from dataclasses import replace

from jobledger.core import keys
from jobledger.core.ansible.record import PodRecord
from jobledger.core.cluster.objects import CronJob, Job, Pod
from jobledger.core.engine.launching.schedules import cron_job_name
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.ledger import Ledger, Run
from jobledger.core.manifest.tree import Tree, text
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.operator.cache import Cache
from jobledger.operator.queue import Key


def observe(client: Client, cache: Cache, key: Key) -> tuple[Observed, Tree | None]:
    """The stem, and the ConfigMap that its ledger came from."""
    requests = _requests(client, cache, key)
    config_map, resources = _ledger_and_resources(client, key)
    observed = cache.observed_with(key, resources, config_map)
    observed = replace(observed, jobs=(*(job for job in observed.jobs if not job.is_request), *requests))
    if (name := _uncached_stand_in(observed)) and (job := get_job(client, key, name)):
        # It was made before the resource was patched. Unseen, it could not undo what that patch left behind.
        observed = with_job(observed, name, job)
    resource, spec = observed.resource, observed.spec
    if observed.cron_job or (spec and spec.schedule) or (resource and resource.status.schedule):
        observed = replace(observed, cron_job=_get_cron_job(client, key))
    for name in sorted(set(_jobs_to_refresh(observed))):
        observed = with_job(observed, name, get_job(client, key, name))
    observed = with_fresh_pods(client, observed, set(_pods_to_refresh(observed)))
    if observed.record or (resource and resource.reports):
        # It is read last: a pod writes it before ending, so it is no older than any verdict above.
        found = client.get(kinds.CONFIG_MAP, key.namespace, names.record_name(key.stem))
        observed = replace(observed, record=PodRecord.parse(found))
    return observed, config_map


def with_fresh_pods(client: Client, observed: Observed, job_uids: set[str]) -> Observed:
    """For each Job the API server goes through every pod of the namespace, so ask only where it matters."""
    for uid in sorted(job_uids):
        pods = client.list(kinds.POD, observed.namespace, f"{keys.JOB_UID}={uid}")
        observed = _with_pods(observed, uid, list(map(Pod.parse, pods)))
    return observed


def _ledger_and_resources(client: Client, key: Key) -> tuple[Tree | None, list[Tree]]:
    # The epoch is noted after the ledger is created, and both may have happened between the two reads.
    for _ in range(2):
        config_map = client.get(kinds.CONFIG_MAP, key.namespace, key.ledger)
        found = [] if key.is_cron else [client.get(kind, key.namespace, key.stem) for kind in kinds.RESOURCES]
        if config_map or not any(text(each, "metadata", "annotations", keys.EPOCH) for each in found):
            break
    return config_map, list(filter(None, found))


def get_job(client: Client, key: Key, name: str) -> Job | None:
    found = client.get(kinds.JOB, key.namespace, name)
    return Job.parse(found) if found else None


def _get_cron_job(client: Client, key: Key) -> CronJob | None:
    found = client.get(kinds.CRON_JOB, key.namespace, cron_job_name(key.stem))
    return cron_job if found and (cron_job := CronJob.parse(found)).belongs_to(key.stem) else None


def _requests(client: Client, cache: Cache, key: Key) -> list[Job]:
    watched = [job for job in cache.jobs(key) if job.is_request and not job.meta.deleted]
    current = (
        job if job.verdict and not job.has_new_request else get_job(client, key, job.meta.name) for job in watched
    )
    return list({j.meta.uid: j for j in current if j and j.is_request and j.ledger_name == key.ledger}.values())


def _uncached_stand_in(observed: Observed) -> str:
    """The name of the stand-in that a changed resource came with, if the watch has yet to show it."""
    resource = observed.resource
    if resource is None or resource.rendering is None or resource.status.observed_generation == resource.generation:
        return ""
    name = resource.rendering.stand_in
    return "" if any(job.meta.name == name for job in observed.stand_ins) else name


def _last_without_verdict(ledger: Ledger) -> Run | None:
    """The latest launch of any epoch, unless its Job was seen to end. Whatever the ledger calls it, it may be alive."""
    last = max((run for run in ledger.runs if run.ordinal and run.uid), key=lambda run: run.ordinal, default=None)
    return last if last and not last.final else None


def _jobs_to_refresh(observed: Observed) -> Iterator[str]:
    """The names of the Jobs that we may act on, and of those that would look lost if the watch were behind."""
    seen, last = {job.meta.uid for job in observed.jobs}, _last_without_verdict(observed.ledger)
    for run in observed.ledger.runs:
        if run.uid and run.uid not in seen and (run is last or not run.state.is_over):
            yield run.job
        if not run.state.is_over or observed.job_of(run.uid):
            yield from (name for uid, name in run.requests.items() if uid not in seen)
    yield from (job.meta.name for job in observed.present_jobs if job.epoch and not job.is_sealed)


def _pods_to_refresh(observed: Observed) -> Iterator[str]:
    """The UIDs of the Jobs whose pods must not be taken from a watch that may be behind."""
    present = {job.meta.uid: job for job in observed.present_jobs}
    for uid, job in present.items():
        run = observed.ledger.run_of(uid)
        is_open = job.is_recorded and not job.is_sealed and not (run and run.final)
        if is_open and _has_unseen_exits(job, observed):
            yield uid
    # A Job that was deleted unfinished leaves pods behind, which the next run must not overlap.
    if (
        (observed.spec or observed.requests)
        and (last := _last_without_verdict(observed.ledger))
        and last.uid not in present
    ):
        yield last.uid


def _has_unseen_exits(job: Job, observed: Observed) -> bool:
    """Whether a finished Job has counted the end of more pods than the watch has seen."""
    seen = sum(pod.has_ended for pod in observed.pods_of(job))
    return job.verdict is not None and seen < max(job.failed_pods + job.verdict.succeeded, 1)


def with_job(observed: Observed, name: str, job: Job | None) -> Observed:
    """The stem, given what now bears a name."""
    uid = job.meta.uid if job else None
    stale = [old for old in observed.present_jobs if old.meta.name == name and old.meta.uid != uid]
    # A Job that vanished keeps a verdict that the watch saw. Without one, it is simply missing.
    kept = [old for old in observed.jobs if old.meta.uid != uid and (old not in stale or old.verdict)]
    ours = [job] if job and job.ledger_name == observed.ledger_name else []
    return replace(observed, jobs=(*kept, *ours), gone=observed.gone | {old.meta.uid for old in stale})


def _with_pods(observed: Observed, job_uid: str, pods: list[Pod]) -> Observed:
    live = {pod.meta.uid for pod in pods}
    kept = [pod for pod in observed.pods if pod.meta.uid not in live]
    vanished = {pod.meta.uid for pod in kept if pod.job_uid == job_uid}
    return replace(observed, pods=(*kept, *pods), gone=observed.gone | vanished)
