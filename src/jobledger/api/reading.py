"""Status and history. Neither needs the operator, and neither writes anything."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from difflib import get_close_matches

from jobledger.api.errors import NotFound
from jobledger.core import report
from jobledger.core.engine import records
from jobledger.core.engine.world import World
from jobledger.core.excerpts import TAIL_LINES
from jobledger.core.report import Entry, Place
from jobledger.core.runs import Run
from jobledger.kube import connection, survey
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Refused

_LOG_SECONDS = 5
_SETTLE_SECONDS = 0.1


def connect(kubeconfig: str | None = None, context: str | None = None, namespace: str | None = None) -> Client:
    """A client for the cluster that kubectl would use. `namespace` replaces the context's as the default."""
    found = connection.connect(kubeconfig, context)
    return Client(replace(found, namespace=namespace or found.namespace))


def status(
    namespace: str | None = None,
    *,
    all_namespaces: bool = False,
    release: str | None = None,
    selector: str | None = None,
    client: Client | None = None,
) -> list[Entry]:
    """One entry for each ManagedJob, Job, hook and CronJob, and for each ledger that has outlived its Job."""
    client = client or connect()
    scope = None if all_namespaces else namespace or client.namespace
    found = report.entries(survey.survey(client, scope), now())
    return narrowed(found, release, survey.selected(client, scope, selector) if selector else None)


def narrowed(entries: list[Entry], release: str | None, places: set[Place] | None) -> list[Entry]:
    of_release = (entry for entry in entries if release in (None, entry.release))
    return [entry for entry in of_release if places is None or (entry.namespace, entry.ledger) in places]


def history(stem: str, namespace: str | None = None, *, client: Client | None = None) -> list[Run]:
    """The runs of one stem, oldest first. Raises NotFound."""
    client = client or connect()
    return list(find(status(namespace, client=client), stem, namespace or client.namespace).world.ledger.runs)


def find(entries: list[Entry], name: str, namespace: str) -> Entry:
    """By stem, or by the name of one of its Jobs. `cronjob/STEM` tells a CronJob from a Job of the same stem."""
    kind, _, stem = name.rpartition("/")
    wants_cron = kind.lower() in ("cronjob", "cronjobs", "cj")
    ranked = sorted(entries, key=lambda entry: (entry.kind == "CronJob") != wants_cron)
    by_stem = (entry for entry in ranked if entry.stem == stem)
    by_job = (entry for entry in ranked if stem and stem in _job_names(entry.world))
    if found := next(by_stem, None) or next(by_job, None):
        return found
    close = get_close_matches(stem, [entry.stem for entry in entries], n=1)
    remedy = f"did you mean {close[0]}?" if close else "see jobledger status -A"
    raise NotFound(f"namespace {namespace} has no Job or ledger named {stem[:253]}; {remedy}")


def _job_names(world: World) -> set[str]:
    return {run.job for run in world.ledger.runs} | {job.meta.name for job in world.jobs}


def follow(client: Client, namespace: str | None, seconds: float) -> Iterator[list[Entry] | None]:
    """The status now, then after each change and at least every `seconds`. None while the cluster does not answer."""
    first = survey.survey(client, namespace)
    yield report.entries(first, now())
    changes = survey.Changes(client, namespace, with_resources=bool(first.resources))
    while True:
        changes.wait(seconds)
        time.sleep(_SETTLE_SECONDS)  # Changes come in bursts.
        try:
            first = survey.survey(client, namespace)
        except ClusterError as error:
            if isinstance(error, Refused) and not error.is_transient:
                raise
            yield None
        else:
            yield report.entries(first, now())


def explained(client: Client, entry: Entry) -> Entry:
    """The entry, with the last lines of its run's pods where the ledger has none."""
    if entry.run is None:
        return entry
    own = tuple(pod for pod in entry.world.pods if pod.job_uid == entry.run.uid)
    run = with_logs(client, replace(entry.world, pods=own)).ledger.run_of(entry.run.uid) if own else None
    return replace(entry, run=entry.run.but(attempts=run.attempts)) if run else entry


def with_logs(client: Client, world: World) -> World:
    """The world, with the last lines of the exited containers that its ledger has none for."""
    logs = dict(world.logs)
    for source in records.unread_logs(world.ledger, world):
        try:
            logs[source] = client.log_tail(
                world.namespace,
                source.pod,
                source.container,
                previous=source.previous,
                lines=2 * TAIL_LINES,
                timeout=_LOG_SECONDS,
            )
        except ClusterError:  # An outcome is worth telling without them.
            continue
    world = replace(world, logs=logs)
    return replace(world, ledger=records.with_observations(world.ledger, world, now(), every_job=True))


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
