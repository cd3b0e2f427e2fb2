"""What `status` shows: each stem's latest run, from its ledger and from what is live."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from jobledger.core import ledger_format
from jobledger.core.engine.records import with_observations
from jobledger.core.engine.world import World
from jobledger.core.ledger import Ledger
from jobledger.core.ledger_format import UnusableLedger
from jobledger.core.objects import Job, Pod
from jobledger.core.runs import Run, State
from jobledger.core.tree import Tree, text


@dataclass(frozen=True)
class Row:
    namespace: str
    stem: str
    ledger: str
    run: Run


def rows(config_maps: Iterable[Tree], jobs: Iterable[Job], pods: Iterable[Pod], now: datetime) -> list[Row]:
    """The ledgers must have been read before the Jobs, or a new run would look lost."""
    pods_of, jobs_of = defaultdict(list), defaultdict(list)
    for pod in pods:
        pods_of[pod.job_uid].append(pod)
    for job in jobs:
        jobs_of[job.meta.namespace, job.ledger_name].append(job)
    stored = {(text(each, "metadata", "namespace"), text(each, "metadata", "name")): each for each in config_maps}
    result = []
    for namespace, name in sorted({*stored, *jobs_of}):
        own = jobs_of[namespace, name]
        world = World(jobs=tuple(own), pods=tuple(pod for job in own for pod in pods_of[job.meta.uid]))
        try:
            ledger = ledger_format.parse(stored[namespace, name]) if (namespace, name) in stored else Ledger()
            run = with_observations(ledger, world, now).latest
        except UnusableLedger as error:
            run = Run(state=State.ERROR, reason="UnusableLedger", message=str(error))
        if run:
            result.append(Row(namespace, own[0].stem if own else name.partition(".")[2], name, run))
    return result
