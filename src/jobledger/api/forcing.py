"""Getting a release's Jobs ready for a forced upgrade, without running any of them again."""

from collections.abc import Iterable

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.deploys import forcing
from jobledger.core.deploys.stopping import Seen
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger_postrender.stream.split import Stream


def check(client: Client, manifests: bytes, release: str, *, retries: bool) -> list[Job]:
    """The stand-ins that must go first. Raises if the upgrade cannot pass."""
    found = Stream(manifests).objects(lambda document: document.kind == "Job")
    jobs = [each for each in found if each.is_a("batch", "Job") and keys.HELM_HOOK not in each.annotations]
    seen = [Seen(each.value, client.get(kinds.JOB, each.namespace or client.namespace, each.name)) for each in jobs]
    return forcing.stand_ins_in_the_way(seen, release, retries=retries)


def make_way(client: Client, stand_ins: Iterable[Job]) -> None:
    for job in stand_ins:
        client.delete(kinds.JOB, job.meta)
