"""Getting a release's Jobs ready for an upgrade that is forced, or that retries the failed ones."""

from collections.abc import Collection, Iterator

from jobledger.api.commands import execute
from jobledger.api.plan import Planner, jobs_in
from jobledger.api.reading import look_up
from jobledger.core import keys
from jobledger.core.deploys.early_stop import ReleaseObject
from jobledger.core.deploys.forced_upgrade import stand_ins_in_the_way
from jobledger.core.engine.commands import Rerun
from jobledger.kube import kinds
from jobledger.kube.client import Client


def prepare(
    client: Client, manifests: bytes, events: Collection[str], release: str, *, forced: bool, retries: bool
) -> Iterator[str]:
    """Yields each stem that is retried. Whatever refuses the upgrade does so before anything is changed."""
    stand_ins = stand_ins_in_the_way(_jobs(client, manifests), release, retries=retries) if forced else []
    for each in Planner(client, manifests, "helm").plan(events) if retries else ():
        if each.forecast.stays_failed and each.kind != "AnsibleJob":
            entry = look_up(client, each.name, each.namespace)
            # Under `onChange: Ignore` a new version inherits the failure, and a rerun now would run the old one.
            if each.kind != "ManagedJob" or entry.status.hash == each.hash:
                execute(client, entry, Rerun(each.name))
                yield each.stem
    for job in stand_ins:
        client.delete(kinds.JOB, job.meta)


def _jobs(client: Client, manifests: bytes) -> list[ReleaseObject]:
    jobs = [each for each in jobs_in(manifests) if keys.HELM_HOOK not in each.annotations]
    return [ReleaseObject(j.value, client.get(kinds.JOB, j.namespace or client.namespace, j.name)) for j in jobs]
