"""What `status` shows: each stem's latest run, from its ledger and from what is live."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from jobledger.core import ledger_format, names
from jobledger.core.ledger import Ledger
from jobledger.core.ledger_format import UnusableLedger
from jobledger.core.objects import Job, Meta, Pod
from jobledger.core.outcome import lost, outcome
from jobledger.core.runs import Run, State
from jobledger.core.tree import Tree


@dataclass(frozen=True)
class Row:
    namespace: str
    stem: str
    ledger: str
    run: Run


def rows(config_maps: Iterable[Tree], jobs: Iterable[Job], pods: Iterable[Pod], now: datetime) -> list[Row]:
    """The ledgers must have been read before the Jobs, or a new run would look lost."""
    pods_of = defaultdict(list)
    for pod in pods:
        pods_of[pod.job_uid].append(pod)
    stems, ledgers, broken = {}, defaultdict[tuple[str, str], Ledger](Ledger), {}
    for config_map in config_maps:
        meta = Meta.parse(config_map)
        key = (meta.namespace, meta.name)
        stems[key] = meta.name.partition(".")[2]
        try:
            ledgers[key] = ledger_format.parse(config_map)
        except UnusableLedger as error:
            broken[key] = Run(state=State.ERROR, reason="UnusableLedger", message=str(error))
    live = {job.meta.uid: job for job in jobs if job.is_recorded}
    for uid, job in live.items():
        key = (job.meta.namespace, names.ledger_name(job.stem, cron=job.is_scheduled))
        stems[key] = job.stem
        ledgers[key] = ledgers[key].record(outcome(job, pods_of[uid], ledgers[key].run_of(uid)))
    result = []
    for key, stem in sorted(stems.items()):
        if run := broken.get(key) or ledgers[key].latest:
            result.append(Row(key[0], stem, key[1], lost(run, now) if run.uid and run.uid not in live else run))
    return result
