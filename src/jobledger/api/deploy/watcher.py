"""Watching the Jobs of a deploy while Helm runs: their logs, their troubles and their records."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace

from jobledger.api.logs import LogStreams
from jobledger.api.reading import status, with_logs
from jobledger.api.recording import record
from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod, WarningEvent
from jobledger.core.engine.actions import ReadLog
from jobledger.core.engine.history.observe_jobs import unread_logs
from jobledger.core.engine.observed import Observed
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger, Run
from jobledger.core.ledger.outcome import outcome
from jobledger.core.manifest.tree import Tree
from jobledger.core.text.excerpts import TAIL_LINES
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.reflector import Reflector, Sink
from jobledger.kube.store import Store

_WATCH_SECONDS = 40
_SYNC_SECONDS = 10
_LAST_WORDS_SECONDS = 5


class DeployWatcher:
    """It follows the Jobs that start or are running during a deploy, except those of other releases."""

    def __init__(
        self,
        client: Client,
        release: str,
        write: Callable[[Pod, str, str], None],
        tell: Callable[[Job, Run], None],
        warn: Callable[[str], None],
    ) -> None:
        self._client, self._release, self._write, self._tell, self._warn = client, release, write, tell, warn
        self._streams = LogStreams(client, self._hear, warn)
        self._heard: dict[tuple[str, str], deque[str]] = {}
        self._changed = threading.Event()

        def changed(*_: object) -> None:
            self._changed.set()

        self._jobs = Store(_parse_job, lambda job: "", changed, changed, remembers=True)
        self._pods = Store(Pod.parse, lambda pod: pod.job_uid, changed, changed, remembers=True)
        self._warnings = {
            why: Store(WarningEvent.parse, lambda e: e.about.uid, changed, changed) for why in WarningEvent.REASONS
        }
        self._before: set[str] = set()
        self._logs: Mapping[ReadLog, str] = {}
        self._runs: dict[str, Run] = {}
        self._last_observed: dict[str, Observed] = {}

    def start(self) -> None:
        """Returns once it knows what was there before. Raises if it may not look."""
        namespace = self._client.namespace
        present = map(_parse_job, self._client.list(kinds.JOB, namespace))
        self._before = {job.meta.uid for job in present if job.verdict or (job.is_hook and not job.meta.release)}
        try:
            self._look_back()
        except JobledgerError as error:
            self._warn(f"some Jobs may not be shown or recorded: {error}")
        watches: list[tuple[kinds.Kind, dict[str, str], Sink]] = [
            (kinds.JOB, {}, self._jobs),
            (kinds.POD, {"labelSelector": keys.JOB_NAME}, self._pods),
            *((kinds.EVENT, {"fieldSelector": f"reason={why}"}, store) for why, store in self._warnings.items()),
        ]
        for kind, selectors, store in watches:
            Reflector(self._client, kind, namespace, selectors, store, _WATCH_SECONDS).start()
        deadline = time.monotonic() + _SYNC_SECONDS
        while not self._jobs.is_synced and time.monotonic() < deadline:
            self._changed.wait(0.05)

    def watch_while(self, is_running: Callable[[], bool], meanwhile: Callable[[], None] = lambda: None) -> None:
        while is_running():
            if self._changed.wait(0.05):
                self._look()
            meanwhile()
        # Helm may have seen a Job end before our own watches have.
        jobs = list(map(Job.parse, self._client.list(kinds.JOB, self._client.namespace)))
        deadline = time.monotonic() + _LAST_WORDS_SECONDS
        while not self._has_caught_up(jobs) and time.monotonic() < deadline:
            self._look()
            self._changed.wait(0.1)
        self._look()
        self._streams.drain(0.2)

    def has_shown(self, run: Run) -> bool:
        """Whether the log of the attempt that explains a run has been streamed."""
        attempt = run.telling_attempt
        return attempt is not None and (attempt.pod, attempt.container) in self._heard

    def failures(self) -> list[Job]:
        """The failed Jobs and stand-ins that Helm has applied for the release, even those that have just gone."""
        own = (job for job in self._jobs.group("") if job.meta.helm_release == self._release != "")
        return [job for job in own if job.verdict and not job.verdict.succeeded]

    def is_news(self, job: Job) -> bool:
        """Whether it had not ended when the deploy began."""
        return job.meta.uid not in self._before

    def pods(self) -> list[Pod]:
        return [pod for job in self._pods.groups() for pod in self._pods.group(job) if self._pods.exists(pod.meta.uid)]

    def _hear(self, pod: Pod, container: str, line: str) -> None:
        self._heard.setdefault((pod.meta.name, container), deque(maxlen=2 * TAIL_LINES)).append(line)
        self._write(pod, container, line)

    def _look_back(self) -> None:
        """A deploy that did not wait has left its run unfinished in the ledger, and this one may delete the Job."""
        for entry in status(client=self._client):
            if not self._release or not entry.is_of(self._release) or entry.kind == "CronJob":
                continue
            if entry.can_be_rerun:
                self._warn(f"{entry.stem} has failed before, and runs again only if changed or with --retry-failed")
            if entry.stored and (own := tuple(job for job in entry.observed.jobs if job.is_recorded and not job.epoch)):
                record(self._client, replace(entry.observed, jobs=own))

    def _has_caught_up(self, listed: list[Job]) -> bool:
        for job in listed:
            known = self._jobs.by_uid(job.meta.uid)
            if not known or (job.verdict and not known.verdict):
                return False
        present = {job.meta.uid for job in listed}
        for job in self._followed():
            if job.meta.uid not in present and not (job.verdict or job.meta.deleted):
                return False
            if job.verdict and not all(p.has_stopped or p.meta.deleted for p in self._pods.group(job.meta.uid)):
                return False
        return True

    def _followed(self) -> list[Job]:
        jobs = [job for job in self._jobs.group("") if not job.meta.owner("CronJob")]
        # Helm marks a stand-in with its release, but neither the run behind it nor any hook.
        managed = {job.stem for job in jobs if job.is_stand_in and job.meta.release == self._release}
        return [
            job
            for job in jobs
            if job.meta.uid not in self._before and not job.is_held
            if job.meta.release == self._release != ""
            or (job.is_hook and not job.meta.release)
            or (job.epoch and job.stem in managed)
        ]

    def _look(self) -> None:
        self._changed.clear()
        for job in self._followed():
            observed = self._observe(job)
            if self._last_observed.get(job.meta.uid) != observed and (job.verdict or not job.is_stand_in):
                self._last_observed[job.meta.uid] = observed
                self._look_at(job, observed)

    def _observe(self, job: Job) -> Observed:
        namespace, pods = job.meta.namespace, self._pods.group(job.meta.uid)
        uids = (job.meta.uid, *(pod.meta.uid for pod in pods))
        warnings = tuple(warning for store in self._warnings.values() for uid in uids for warning in store.group(uid))
        return Observed(namespace=namespace, ledger_name=job.ledger_name, jobs=(job,), pods=pods, warnings=warnings)

    def _look_at(self, job: Job, observed: Observed) -> None:
        if job.keeps_log:  # A log that is unfit for a ledger is unfit for a CI log.
            self._streams.follow(pod for pod in observed.pods if self._pods.exists(pod.meta.uid))
        before = self._runs.get(job.meta.uid)
        run = outcome(job, observed.pods, before, observed.warnings)
        observed = self._with_logs(replace(observed, ledger=Ledger().record(run), logs=self._logs))
        self._logs = observed.logs
        run = self._runs[job.meta.uid] = observed.ledger.runs[-1]
        if job.is_recorded and not job.epoch:  # The operator records its own.
            try:
                record(self._client, observed, self._release)
            except JobledgerError as error:
                self._warn(f"{job.stem} is not recorded: {error}")
        if before is None or (before.state, before.reason) != (run.state, run.reason):
            if run.state.is_over:
                self._streams.drain(0.5)
            self._tell(job, run)

    def _with_logs(self, observed: Observed) -> Observed:
        """Where Helm has deleted a pod before its tail was read, what was streamed serves."""
        observed = with_logs(self._client, observed)
        if not (unread := unread_logs(observed.ledger, observed)):
            return observed
        self._streams.drain(0.5)
        heard = {each: self._heard.get((each.pod, each.container)) for each in unread}
        tails = {each: "\n".join(lines.copy()) for each, lines in heard.items() if lines}
        return with_logs(self._client, replace(observed, logs={**observed.logs, **tails}))


def _parse_job(tree: Tree) -> Job:
    """Charts put what they like in the instance label, so Helm's own mark comes first."""
    job = Job.parse(tree)
    return replace(job, meta=replace(job.meta, release=job.meta.helm_release or job.meta.release))
