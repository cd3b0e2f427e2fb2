"""Waiting for a release's hooks that Helm would delete while they run, since they are not delegated."""

import math
import time
from collections.abc import Callable, Collection, Sequence

from jobledger.api.reading import is_lasting
from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.deploys.protection import is_at_work, is_exposed_hook
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError

_PAUSE_SECONDS = 1


def running_hooks(client: Client, release: str, hook_names: Callable[[], Collection[str]]) -> list[Job]:
    """Helm marks no hook with its release. So `hook_names` asks Helm, where an instance label does not tell."""
    exposed = map(Job.parse, filter(is_exposed_hook, client.list(kinds.JOB, client.namespace)))
    busy = [job for job in exposed if _is_at_work(client, job)]
    names = hook_names() if any(job.meta.release != release for job in busy) else ()
    return [job for job in busy if job.meta.release == release or job.meta.name in names]


def wait_for_hooks(client: Client, hooks: Sequence[Job], timeout: float | None) -> Job | None:
    """The first that is still at work when the time is up."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    for hook in hooks:
        while _goes_on(client, hook):
            if time.monotonic() >= deadline:
                return hook
            time.sleep(_PAUSE_SECONDS)
    return None


def _goes_on(client: Client, hook: Job) -> bool:
    try:
        found = client.get(kinds.JOB, hook.meta.namespace, hook.meta.name)
        return found is not None and (job := Job.parse(found)).meta.uid == hook.meta.uid and _is_at_work(client, job)
    except ClusterError as error:
        if is_lasting(error):
            raise
        return True


def _is_at_work(client: Client, job: Job) -> bool:
    pods = map(Pod.parse, client.list(kinds.POD, job.meta.namespace, f"{keys.JOB_NAME}={job.meta.name}"))
    return is_at_work(job, [pod for pod in pods if pod.job_uid == job.meta.uid])
