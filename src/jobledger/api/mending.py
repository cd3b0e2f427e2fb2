"""`rerun`, `adopt` and `prune`. Whatever they delete is recorded first."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from jobledger.api.planning import Planner, check_in_sight, newest_job, stem_of
from jobledger.api.reading import now, with_logs
from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Meta
from jobledger.core.engine.history.observe_jobs import with_observations
from jobledger.core.engine.observed import Observed
from jobledger.core.errors import JobledgerError
from jobledger.core.identity import names
from jobledger.core.ledger.ledger import Ledger
from jobledger.core.manifest.tree import dig, text
from jobledger.core.models import updated
from jobledger.core.views import mending
from jobledger.core.views.entries import Entry
from jobledger.kube import kinds, ledgers
from jobledger.kube.client import Client
from jobledger.kube.errors import Refused
from jobledger_postrender.manifest import Manifest
from jobledger_postrender.stream.split import Stream

# The values of HELM_DRIVER with which releases are kept in the cluster.
_DRIVERS_IN_SIGHT = ("", "secret", "secrets", "configmap", "configmaps")


def record(client: Client, observed: Observed, release: str = "") -> Ledger:
    """Write what is seen of a stem's Jobs to its ledger. A run that is not in view is left as it is."""
    observed = with_logs(client, observed)
    seen = {job.meta.uid for job in observed.jobs}

    def change(ledger: Ledger) -> Ledger:
        for run in with_observations(ledger, observed, now(), every_job=True).runs:
            if run.uid in seen:  # Only the deployer knows whose a hook without a label is.
                ledger = ledger.record(updated(run, release=run.release or release) if run.hook else run)
        return ledger

    return ledgers.update(client, observed.namespace, observed.ledger_name, change, release)


def rerun(client: Client, entry: Entry, *, job: str = "", force: bool = False) -> str:
    """Arrange for the current version, or for the plain Job of that name, to run again, and say how it will."""
    observed, state, run = entry.observed, entry.status.state, entry.run
    check_in_sight(client, observed)
    if not observed.resource and (named := next((each for each in observed.jobs if each.meta.name == job), None)):
        run = observed.ledger.run_of(named.meta.uid)
        state = run.state if run else state
    if entry.kind == "CronJob" or entry.status.schedule:
        raise JobledgerError(
            f"{entry.stem} runs on a schedule; start one run with kubectl create job --from=cronjob/NAME"
        )
    if observed.spec and observed.spec.satisfied_by:
        raise JobledgerError(
            f"Service {observed.spec.satisfied_by} stands in for {entry.stem}; remove satisfiedBy to run it"
        )
    mending.check_idle(entry, "rerun")
    if observed.resource and (current := observed.ledger.current) and current.forced and current.is_due:
        return f"a rerun of {entry.stem} has been asked for already"
    if not state or not state.is_over or run is None:
        raise JobledgerError(f"{entry.stem} is {state}, and has yet to run: {entry.status.message}")
    if state.is_success and not force:
        raise JobledgerError(f"{entry.stem} is {state}; pass --force to run it all the same")
    if observed.resource:
        ordinal = run.ordinal
        ledgers.update(client, entry.namespace, entry.ledger, lambda ledger: mending.with_rerun(ledger, ordinal, now()))
        _withdraw_verdicts(client, entry)
        return f"the operator will run {entry.stem} again; see: jobledger logs -f {entry.stem} -n {entry.namespace}"
    if not (left := next((each for each in observed.jobs if each.meta.uid == run.uid), None)):
        return f"{entry.stem} has no Job left, so the next deploy runs it"
    record(client, observed, _label(entry))
    client.delete(kinds.JOB, left.meta)  # By UID: a deployer may have put a running Job in its place by now.
    return f"recorded and deleted Job {run.job}; the next deploy runs it again"


def adopt(client: Client, namespace: str, stem: str, version: str, entry: Entry | None) -> None:
    if entry:
        mending.check_adoptable(entry, version)
        check_in_sight(client, entry.observed)
        mending.check_idle(entry, "adopt")
    release = entry.release if entry else ""
    ledgers.update(
        client, namespace, names.ledger_name(stem), lambda old: mending.with_adoption(old, version, now()), release
    )
    if entry and entry.observed.resource:
        _withdraw_verdicts(client, entry)


def _withdraw_verdicts(client: Client, entry: Entry) -> None:
    """A stand-in's outcome is final. The next deploy brings a new one, which gets the new outcome."""
    for each in entry.observed.jobs:
        if each.is_stand_in and each.hash == entry.status.hash and each.verdict:
            client.delete(kinds.JOB, each.meta)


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
        if manifest.kind == "ManagedJob" and not dig(manifest.value, "spec", "schedule"):
            entry, version = planner.entry(manifest), text(manifest.value, "spec", "hash")
            is_adopted = entry and version in entry.observed.ledger.adopted
            doubt = "" if is_adopted else _doubt(planner, manifest, newest_job(entry.observed) if entry else None)
            yield Candidate(manifest.namespace or namespace, stem_of(manifest), version, entry, doubt)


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


class Litter(NamedTuple):
    kind: kinds.Kind
    meta: Meta
    why: str
    entry: Entry
    doubt: str = ""
    """Why it may be in use after all, and so must stay."""


def deployed_jobs(manifests: bytes, namespace: str) -> set[tuple[str, str]]:
    """The namespace and name of each Job in a rendered stream, stand-ins included."""
    found = Stream(manifests).objects(lambda document: document.kind == "Job")
    return {(each.namespace or namespace, each.name) for each in found if each.is_a("batch", "Job")}


def undecided(entries: list[Entry], deployed: Collection[tuple[str, str]] = ()) -> list[Entry]:
    """Those with several versions, of which the manifests name none."""
    return [entry for entry in entries if mending.is_undecided(entry, _beside(entry, deployed))]


def _beside(entry: Entry, deployed: Collection[tuple[str, str]]) -> set[str]:
    return {name for namespace, name in deployed if namespace == entry.namespace}


def litter(
    client: Client, entries: list[Entry], deployed: Collection[tuple[str, str]] = (), driver: str = ""
) -> Iterator[Litter]:
    """`deployed` are the Jobs of the current manifests, if those are known. `driver` is Helm's, for its storage."""
    ledgers_seen = set()
    for entry in entries:
        check_in_sight(client, entry.observed)
        current = _beside(entry, deployed)
        is_known = any(job.meta.name in current for job in entry.observed.jobs)
        for job in mending.superseded_jobs(entry, current):
            if is_known or job.is_stand_in or not _is_helms(client, job):
                yield Litter(kinds.JOB, job.meta, "superseded", entry)
        if (entry.namespace, entry.ledger) not in ledgers_seen:
            yield from _if_abandoned(client, entry, driver)
        ledgers_seen.add((entry.namespace, entry.ledger))


def remove(client: Client, item: Litter) -> bool:
    """False if it has changed or gone meanwhile."""
    if item.kind is kinds.JOB:
        own = tuple(job for job in item.entry.observed.jobs if job.meta.uid == item.meta.uid)
        record(client, replace(item.entry.observed, jobs=own), _label(item.entry))
    # A ledger that was written to meanwhile is in use again.
    return client.delete(item.kind, item.meta, if_unchanged=item.kind is kinds.CONFIG_MAP)


def _label(entry: Entry) -> str:
    """A shared ledger keeps its label, which may be all that tells whose its newest run is."""
    return "" if entry.others else entry.release


def _if_abandoned(client: Client, entry: Entry, driver: str) -> Iterator[Litter]:
    sharers = (entry, *entry.others)
    if entry.stored and all(map(mending.is_orphaned, sharers)):
        doubts = [_doubt_about(client, each, driver) for each in sharers]
        if None not in doubts:
            yield Litter(kinds.CONFIG_MAP, entry.stored, "orphaned", entry, next(filter(None, doubts), ""))


def _is_helms(client: Client, job: Job) -> bool:
    """Helm leaves two versions only after a failed upgrade, and then either may be the current one."""
    return bool(
        text(client.get(kinds.JOB, job.meta.namespace, job.meta.name), "metadata", "annotations", keys.HELM_RELEASE)
    )


def _doubt_about(client: Client, entry: Entry, driver: str) -> str | None:
    """Why a ledger may belong to something that lives on. Empty if it cannot, and None if it surely does."""
    try:
        if entry.kind == "CronJob":  # A survey passes over CronJobs that it may not list.
            client.exists(kinds.CRON_JOB, entry.namespace, "")
            return ""
        if driver not in _DRIVERS_IN_SIGHT:
            return f"with HELM_DRIVER={driver}, the cluster does not show whether its release is installed"
        owners = mending.owners(entry)
        if any(_is_installed(client, entry.namespace, name) for name in owners.names):
            return None
        if not owners.are_all and _is_installed(client, entry.namespace):
            return "it may belong to any Helm release there; if you know better, delete it with kubectl"
        return ""
    except Refused as error:
        return str(error)


def _is_installed(client: Client, namespace: str, release: str = "") -> bool:
    """Whether that release is, or any. Whoever deployed it may have used another driver. Only names are fetched."""
    labels = "owner=helm" + f",name={release}" * bool(release)
    return any(client.exists(kind, namespace, labels) for kind in (kinds.CONFIG_MAP, kinds.SECRET))
