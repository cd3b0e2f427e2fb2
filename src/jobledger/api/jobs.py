"""Running, awaiting and deleting one Job, with no chart and no operator."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jobledger.api.errors import JobFailed, JobLost, NotFound, Timeout
from jobledger.api.reading import connect, is_lasting, now, status, with_logs
from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.engine.observed import Observed
from jobledger.core.errors import JobledgerError
from jobledger.core.identity.hashing import job_hash
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.ledger.codec import UnusableLedger
from jobledger.core.ledger.outcome import lost, outcome
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger.core.version import __version__
from jobledger.core.views.delegated import as_answered
from jobledger.kube import kinds, ledgers
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Conflict, Refused
from jobledger.kube.reflector import ListWatch

_WATCH_SECONDS = 30
_PAUSE_SECONDS = 0.25


class Started(NamedTuple):
    namespace: str
    name: str
    uid: str
    created: bool
    """False if an unfinished Job was left alone. Then these are that Job's name and UID."""
    up_to_date: bool
    """False if that Job was not made from this spec."""


def run_replaceable_job(
    job: Mapping[str, Any],
    namespace: str | None = None,
    *,
    replace: bool = False,
    timeout: float | None = 90,
    client: Client | None = None,
) -> Started:
    """Create a Job, after removing the one that has its `name` or was made from its `generateName`.

    An unfinished one is left alone unless `replace` is set. A new Job is created only once the old one and its pods
    are gone. Raises Timeout if they are not gone in `timeout` seconds, and ClusterError.
    """
    client = client or connect()
    body = _stamped(dict(job), namespace, client.namespace)
    namespace, version = body["metadata"]["namespace"], body["metadata"]["annotations"][keys.HASH]
    earlier = _earlier(client, body["metadata"])
    unfinished = next((each for each in earlier if not each.verdict and not each.meta.deleted), None)
    if unfinished and not replace:
        return Started(namespace, unfinished.meta.name, unfinished.meta.uid, False, unfinished.hash == version)
    if earlier:
        _try_out(client, body)
    for each in earlier:
        for doomed in _deleted(client, each):
            _await_gone(client, doomed, timeout)
    created = Job.parse(_create(client, body))
    return Started(namespace, created.meta.name, created.meta.uid, True, True)


def wait_for_job(
    name: str, namespace: str | None = None, *, timeout: float | None = 300, uid: str = "", client: Client | None = None
) -> Run:
    """Wait until a Job's own condition says that it has completed.

    Raises JobFailed, with the exit code and the last log lines; JobLost if the Job, or the one with that `uid`, is
    deleted first; NotFound if there is none; Timeout. A lost connection does not end the wait.
    """
    _check_name(name)
    client = client or connect()
    namespace, last = namespace or client.namespace, None
    label = f"Job {namespace}/{name}"
    for job in _states(client, namespace, name, timeout, "has not finished"):
        if job is None and not uid:
            raise NotFound(f"{label} does not exist; check the name and the namespace")
        if job is None or (uid and job.meta.uid != uid) or (job.meta.deleted and not job.verdict):
            raise JobLost(label, lost(outcome(last, ()) if last else Run(state=State.PENDING, job=name), now()))
        uid, last = job.meta.uid, job
        if job.verdict:
            return _result(client, job, label)
    raise AssertionError("the states end only in a Timeout")


def delete_job(
    name: str,
    namespace: str | None = None,
    *,
    wait: bool = True,
    timeout: float | None = 90,
    client: Client | None = None,
) -> bool:
    """Delete a Job after its pods, and say whether there was one. Raises Timeout if it is not gone in time.

    Raises JobledgerError if the name is only a stem, whose Jobs or resource would be left as they are.
    """
    _check_name(name)
    client = client or connect()
    if found := client.get(kinds.JOB, namespace or client.namespace, name):
        for doomed in _deleted(client, Job.parse(found)):
            if wait:
                _await_gone(client, doomed, timeout)
    else:
        _check_is_no_stem(client, name, namespace or client.namespace)
    return found is not None


def _check_is_no_stem(client: Client, name: str, namespace: str) -> None:
    """Told that it does not exist, someone would take a run for stopped. Who may not look, is not told."""
    try:
        entry = next((each for each in status(namespace, client=client) if each.stem == name), None)
    except Refused:
        return
    if entry and (entry.observed.resource or entry.observed.jobs):
        jobs, resource = [job.meta.name for job in entry.observed.jobs if not job.is_request], entry.observed.resource
        ways = [f"stop its run with: jobledger cancel {name}"] if resource or entry.delegated else []
        ways += [f"remove it with: kubectl delete {resource.kind.lower()} {name}"] if resource else []
        ways += [f"name one of its Jobs: {', '.join(jobs[-3:])}"] if jobs else []
        raise JobledgerError(f"{name} is a stem, and no Job has that name; {'; or '.join(ways)}")


def _deleted(client: Client, job: Job) -> list[Job]:
    """A delegated Job's copy is made to outlive it, so that is deleted too, unless another Job has joined its run."""
    ours = map(Job.parse, client.list(kinds.JOB, job.meta.namespace, keys.STEM)) if job.is_delegated else ()
    copies = [each for each in ours if [o.uid for o in each.meta.owners if o.kind == "Job"] == [job.meta.uid]]
    for each in (job, *copies):
        client.delete(kinds.JOB, each.meta, foreground=True)
    return [job, *copies]


def _check_name(name: str) -> None:
    """With no name, a request would be about every Job."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name):
        raise JobledgerError(f"{name[:253]!r} cannot be a Job's name; use lower-case letters, digits, dots and dashes")


def _create(client: Client, body: Tree, *, dry_run: bool = False) -> Tree:
    try:
        return client.create(kinds.JOB, body, dry_run=dry_run)
    except Refused as error:
        if error.code != 422 or not error.causes:
            raise
        # The server's own message may hold the whole pod template, with the values of its variables.
        stem = body["metadata"]["annotations"][keys.STEM]
        raise ClusterError(f"Job {stem} is invalid: {error.faults()}; correct the manifest") from None


def _try_out(client: Client, body: Tree) -> None:
    """Nothing is removed for the sake of a Job that would be refused. Its predecessor's name and quota come free."""
    try:
        _create(client, body, dry_run=True)
    except Refused as error:
        if not isinstance(error, Conflict) and "exceeded quota" not in error.detail:
            raise


def _stamped(job: Tree, namespace: str | None, default: str) -> Tree:
    metadata = mapping(job, "metadata")
    stem = text(metadata, "name") or text(metadata, "generateName").rstrip("-.")
    if job.get("kind", "Job") != "Job" or not stem:
        raise JobledgerError("the manifest is not a Job with a name or a generateName; give it one")
    if namespace and text(metadata, "namespace") not in ("", namespace):
        raise JobledgerError(f"Job {stem} is for namespace {metadata['namespace']}, not {namespace}; drop one of them")
    # A Job with no labels gets its pods' from Kubernetes, and ours would stop that.
    labels = mapping(metadata, "labels") or mapping(job, "spec", "template", "metadata", "labels")
    stamp = {keys.HASH: job_hash(mapping(job, "spec")), keys.STEM: stem}
    own = {
        "namespace": text(metadata, "namespace") or namespace or default,
        "labels": labels | {keys.VERSION: __version__},
        "annotations": stamp | mapping(metadata, "annotations"),
    }
    return job | {"metadata": metadata | own}


def _earlier(client: Client, metadata: Tree) -> list[Job]:
    if name := text(metadata, "name"):
        found = client.get(kinds.JOB, metadata["namespace"], name)
        return [Job.parse(found)] if found else []
    ours = client.list(kinds.JOB, metadata["namespace"], keys.VERSION)
    alike = (Job.parse(each) for each in ours if text(each, "metadata", "generateName") == metadata["generateName"])
    return [job for job in alike if not job.epoch and not job.is_hook]  # Those are the operator's and the deployer's.


def _await_gone(client: Client, job: Job, timeout: float | None) -> None:
    for seen in _states(client, job.meta.namespace, job.meta.name, timeout, "is not gone"):
        if seen is None or seen.meta.uid != job.meta.uid:
            return


def _states(client: Client, namespace: str, name: str, timeout: float | None, lack: str) -> Iterator[Job | None]:
    """Each state of whatever has a name, and None when nothing has. It ends only by raising."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    source, trouble = ListWatch(client, kinds.JOB, namespace, {"fieldSelector": f"metadata.name={name}"}), ""
    while True:
        began = time.monotonic()
        try:
            if not source.version:
                found, trouble = [*map(Job.parse, source.list())], ""
                yield found[0] if found else None
            # Going on from the last version, it sees even a Job that finished and went while the line was down.
            if (left := deadline - time.monotonic()) > 0:
                for tree, is_deleted in source.watch(math.ceil(min(left, _WATCH_SECONDS))):
                    yield from [Job.parse(tree), None] if is_deleted else [Job.parse(tree)]
                trouble = ""
        except ClusterError as error:
            if isinstance(error, Refused) and error.is_version_lost:
                source.version = ""
            elif is_lasting(error):
                raise
            trouble = f" (last: {error})"
        if time.monotonic() >= deadline:
            raise Timeout(f"Job {namespace}/{name} {lack} after {timeout:g}s{trouble}; look at it, or allow more time")
        # Only what ends quickly is held back, so a watch that has run its course leaves no gap.
        time.sleep(max(began + _PAUSE_SECONDS - time.monotonic(), 0))


def _explained(client: Client, job: Job) -> Run:
    try:
        pods = tuple(map(Pod.parse, client.list(kinds.POD, job.meta.namespace, f"{keys.JOB_UID}={job.meta.uid}")))
    except ClusterError:
        return outcome(job, (), _recorded(client, job), sight="none")
    if not pods:  # As with `restartPolicy: OnFailure`. Whoever keeps its ledger may have seen them.
        return outcome(job, (), _recorded(client, job))
    ledger = Ledger().record(outcome(job, pods))
    observed = Observed(namespace=job.meta.namespace, jobs=(job,), pods=pods, ledger=ledger)
    return with_logs(client, observed).ledger.runs[-1]


def _result(client: Client, job: Job, label: str) -> Run:
    if job.is_delegated:
        return _delegated_result(client, job, label)
    if job.verdict and job.verdict.succeeded:
        return outcome(job, ())
    raise JobFailed(label, _explained(client, job))


def _delegated_result(client: Client, job: Job, label: str) -> Run:
    """Its own condition decides, and its run has the exit code and the log."""
    answer, run = as_answered(job), _recorded(client, job)
    assert answer
    if run is None or not run.state.is_over or run.state.is_success != answer.state.is_success:
        run = answer
    if not run.state.is_success:
        raise JobFailed(label, run)
    return run


def _recorded(client: Client, job: Job) -> Run | None:
    try:
        ledger = ledgers.read(client, job.meta.namespace, job.ledger_name).ledger
    except (ClusterError, UnusableLedger):
        return None
    return ledger.run_for(job.meta.uid) if job.is_delegated else ledger.run_of(job.meta.uid)
