"""Watching the Jobs of a deploy while Helm runs: their logs, their troubles and their records."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from jobledger.api.mending import record
from jobledger.api.reading import with_logs
from jobledger.api.streaming import LogStreams
from jobledger.core import keys
from jobledger.core.engine.world import ReadLog, World
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Job, Notice, Pod
from jobledger.core.outcome import outcome
from jobledger.core.runs import Run
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.reflector import Reflector
from jobledger.kube.store import Store

_WATCH_SECONDS = 40
_SYNC_SECONDS = 10
_LAST_WORDS_SECONDS = 2


class Witness:
    """It follows the Jobs that start or are running during a deploy, except those of other releases."""

    def __init__(
        self,
        client: Client,
        release: str,
        streams: LogStreams,
        tell: Callable[[Job, Run], None],
        warn: Callable[[str], None],
    ) -> None:
        self._client, self._release, self._streams, self._tell, self._warn = client, release, streams, tell, warn
        self._changed = threading.Event()
        ring = self._changed.set
        self._jobs = Store(Job.parse, lambda job: "", lambda _: ring(), ring, remembers=True)
        self._pods = Store(Pod.parse, lambda pod: pod.job_uid, lambda _: ring(), ring, remembers=True)
        self._notices = [
            Store(Notice.parse, lambda each: each.about.uid, lambda _: ring(), ring) for _ in Notice.REASONS
        ]
        self._before: set[str] = set()
        self._logs: Mapping[ReadLog, str] = {}
        self._runs: dict[str, Run] = {}
        self._looks: defaultdict[str, object] = defaultdict(object)

    def start(self) -> None:
        """Returns once it knows what was there before. Raises if it may not look."""
        namespace = self._client.namespace
        present = map(Job.parse, self._client.list(kinds.JOB, namespace))
        self._before = {job.meta.uid for job in present if job.verdict or not self._is_ours(job)}
        Reflector(self._client, kinds.JOB, namespace, {}, self._jobs, _WATCH_SECONDS).start()
        Reflector(
            self._client, kinds.POD, namespace, {"labelSelector": keys.JOB_NAME}, self._pods, _WATCH_SECONDS
        ).start()
        for reason, store in zip(Notice.REASONS, self._notices, strict=True):
            Reflector(
                self._client, kinds.EVENT, namespace, {"fieldSelector": f"reason={reason}"}, store, _WATCH_SECONDS
            ).start()
        deadline = time.monotonic() + _SYNC_SECONDS
        while not self._jobs.is_synced and time.monotonic() < deadline:
            self._changed.wait(0.05)

    def watch_while(self, is_running: Callable[[], bool]) -> None:
        while is_running():
            if self._changed.wait(0.05):
                self._look()
        # Helm may have seen a hook end before our own watch has.
        deadline = time.monotonic() + _LAST_WORDS_SECONDS
        self._changed.wait(0.2)
        while self._look() and time.monotonic() < deadline:
            self._changed.wait(0.1)
        self._streams.drain(0.2)

    def _is_ours(self, job: Job) -> bool:
        return job.meta.release == self._release and not job.meta.owner("CronJob")

    def _look(self) -> bool:
        """Whether a hook is unfinished."""
        self._changed.clear()
        jobs = [job for job in self._jobs.group("") if job.meta.uid not in self._before and not job.is_held]
        # Helm marks no hook with its release.
        jobs = [job for job in jobs if self._is_ours(job) or (job.is_hook and not job.meta.release)]
        for job in jobs:
            self._look_at(job)
        return any(job.is_hook and not job.verdict and not job.meta.deleted for job in jobs)

    def _look_at(self, job: Job) -> None:
        pods = self._pods.group(job.meta.uid)
        uids = (job.meta.uid, *(pod.meta.uid for pod in pods))
        notices = tuple(notice for store in self._notices for uid in uids for notice in store.group(uid))
        if self._looks[job.meta.uid] == (job, pods, notices) or (job.is_stand_in and not job.verdict):
            return
        self._looks[job.meta.uid] = job, pods, notices
        gone = frozenset(pod.meta.uid for pod in pods if not self._pods.exists(pod.meta.uid))
        self._streams.follow(pod for pod in pods if pod.meta.uid not in gone)
        before = self._runs.get(job.meta.uid)
        run = outcome(job, pods, before, notices)
        world = World(
            namespace=job.meta.namespace,
            ledger_name=job.ledger_name,
            jobs=(job,),
            pods=pods,
            notices=notices,
            gone=gone,
        )
        world = with_logs(self._client, replace(world, ledger=Ledger().record(run), logs=self._logs))
        self._logs = world.logs
        run = self._runs[job.meta.uid] = world.ledger.runs[-1]
        if job.is_recorded and not job.epoch:  # The operator records its own.
            try:
                record(self._client, world, self._release)
            except JobledgerError as error:
                self._warn(f"{job.stem} is not recorded: {error}")
        if before is None or (before.state, before.reason) != (run.state, run.reason):
            if run.state.is_over:
                self._streams.drain(0.5)
            self._tell(job, run)
