"""What the operator knows of one namespace, or of all, from its watches."""

import marshal
import random
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from jobledger.core import keys, ledger_format, names
from jobledger.core.ansible.record import PodRecord
from jobledger.core.engine.world import Refusal, World
from jobledger.core.ledger import Ledger
from jobledger.core.ledger_format import UnusableLedger
from jobledger.core.objects import CronJob, Job, Meta, Notice, Pod, Snapshot
from jobledger.core.resources import Resource, by_claim
from jobledger.core.tree import Tree, mapping, text
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.reflector import Reflector
from jobledger.kube.store import Store, T
from jobledger.operator.interests import Interests
from jobledger.operator.queue import Key, Queue


@dataclass(frozen=True, slots=True)
class Packed:
    """An object that is read seldom, kept compressed. Parsed, ten thousand of them would not fit the pod."""

    meta: Meta
    _bytes: bytes

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        slim = tree | {"metadata": {k: v for k, v in mapping(tree, "metadata").items() if k != "managedFields"}}
        return cls(Meta.parse(tree), zlib.compress(marshal.dumps(slim), 1))

    @property
    def tree(self) -> Tree:
        tree: Tree = marshal.loads(zlib.decompress(self._bytes))
        return tree


def _of_resource(found: Packed) -> Key:
    return Key(found.meta.namespace, names.ledger_name(found.meta.name))


def _of_ledger(found: Packed) -> Key:
    return Key(found.meta.namespace, found.meta.name)


def _of_record(found: Packed) -> Key:
    return Key(found.meta.namespace, names.ledger_name(found.meta.name.partition(".")[2]))


def _of_job(job: Job) -> Key:
    return Key(job.meta.namespace, job.ledger_name)


def _of_stamped(found: CronJob | Snapshot) -> Key:
    return Key(found.meta.namespace, names.ledger_name(found.meta.annotations.get(keys.STEM, "")))


class Mirror:
    def __init__(self, namespace: str | None, queue: Queue, image: str = "") -> None:
        self._namespace, self._queue, self._image = namespace, queue, image
        self.is_synced = False
        synced = self._on_sync
        self._resources = {
            kind: Store(Packed.parse, _of_resource, self._enqueue(_of_resource), synced) for kind in kinds.RESOURCES
        }
        self._records = Store(Packed.parse, _of_record, self._enqueue(_of_record), synced)
        self._ledgers = Store(Packed.parse, _of_ledger, self._enqueue(_of_ledger), synced)
        self._stores = [*self._resources.values(), self._ledgers]
        self._jobs = Store(Job.parse, _of_job, self._on_job, synced, remembers=True)
        self._cron_jobs = Store(CronJob.parse, _of_stamped, self._enqueue(_of_stamped), synced)
        self._snapshots = Store(Snapshot.parse, _of_stamped, self._enqueue(_of_stamped), synced)
        self._pods = Store(Pod.parse, _job_name, self._on_pod, synced, remembers=True)
        self._notices = {reason: Store(Notice.parse, _subject, self._on_notice, synced) for reason in Notice.REASONS}
        self._watches: list[tuple[kinds.Kind, dict[str, str], Store[Any, Any]]] = [
            *((kind, {}, store) for kind, store in self._resources.items()),
            (kinds.CONFIG_MAP, {"labelSelector": keys.RECORD}, self._records),
            (kinds.CONFIG_MAP, {"labelSelector": keys.LEDGER}, self._ledgers),
            (kinds.CONFIG_MAP, {"labelSelector": keys.SNAPSHOT}, self._snapshots),
            (kinds.JOB, {}, self._jobs),
            (kinds.CRON_JOB, {"labelSelector": keys.STEM}, self._cron_jobs),
            (kinds.POD, {"labelSelector": keys.JOB_NAME}, self._pods),
            *((kinds.EVENT, {"fieldSelector": f"reason={why}"}, store) for why, store in self._notices.items()),
        ]

    def start(self, client: Client, watch_seconds: int) -> None:
        self.interests = Interests(client, self._namespace, self._queue, watch_seconds)
        for kind, selectors, store in self._watches:
            Reflector(client, kind, self._namespace, selectors, store, watch_seconds).start()

    def jobs(self, key: Key) -> tuple[Job, ...]:
        return self._jobs.group(key)

    def world(self, key: Key) -> World:
        resources = [found[-1].tree for store in self._resources.values() if (found := store.group(key))]
        ledgers = self._ledgers.group(key)
        return self.world_around(key, resources, ledgers[-1].tree if ledgers else None)

    def world_around(self, key: Key, resources: list[Tree], config_map: Tree | None) -> World:
        """Resources and a ledger, from wherever, with all else that the watches have seen of their stem."""
        ledger, refusal = Ledger(), None
        try:
            ledger = ledger_format.parse(config_map) if config_map else ledger
        except UnusableLedger as error:
            refusal = Refusal("UnusableLedger", str(error))
        jobs = self._jobs.group(key)
        # A Job's pods may outlive it, and a Job from before jobledger bears the stem as its name.
        job_names = {key.stem, *(job.meta.name for job in jobs), *(run.job for run in ledger.runs)}
        pods = tuple(pod for name in sorted(job_names) for pod in self._pods.group((key.namespace, name)))
        uids = [job.meta.uid for job in jobs] + [pod.meta.uid for pod in pods]
        notices = (n for store in self._notices.values() for uid in uids for n in store.group((key.namespace, uid)))
        # One that leaves while this runs is still present here. Its departure brings another pass.
        deleted = [meta.uid for meta in (*(job.meta for job in jobs), *(pod.meta for pod in pods)) if meta.deleted]
        claims = iter(by_claim((each for each in map(Resource.parse, resources) if not each.meta.deleted), ledger))
        records = [each for each in self._records.group(key) if each.meta.name == names.record_name(key.stem)]
        return World(
            namespace=key.namespace,
            cron_job=next((each for each in self._cron_jobs.group(key) if each.is_ours), None),
            resource=next(claims, None),
            namesake=next(claims, None),
            record=PodRecord.parse(records[-1].tree) if records else None,
            image=self._image,
            ledger=ledger,
            ledger_name=key.ledger,
            ledger_uid=text(config_map, "metadata", "uid"),
            ledger_refusal=refusal,
            jobs=jobs,
            pods=pods,
            notices=tuple(notices),
            snapshots=self._snapshots.group(key),
            gone=frozenset(uid for uid in deleted if not self._jobs.exists(uid) and not self._pods.exists(uid)),
        )

    def _on_sync(self) -> None:
        if all(store.is_synced for _, _, store in self._watches):
            self.is_synced = True
            stems = list({*(key for store in self._stores for key in store.groups()), *self._jobs.groups()})
            random.shuffle(stems)  # An operator that keeps being killed must not always leave the same ones out.
            for key in stems:
                self._queue.add(key, urgent=False)

    def _enqueue(self, key_of: Callable[[T], Key]) -> Callable[[T], None]:
        return lambda found: self._queue.add(key_of(found)) if self.is_synced else None

    def _on_job(self, job: Job) -> None:
        """Other people's Jobs stay out of the queue, which nothing empties on a replica that stands by."""
        key = _of_job(job)
        is_ours = job.is_recorded or job.is_stand_in or job.epoch
        if self.is_synced and (is_ours or any(store.group(key) for store in self._stores)):
            self._queue.add(key)

    def _on_pod(self, pod: Pod) -> None:
        self._on_job_of(pod.job_uid)

    def _on_notice(self, notice: Notice) -> None:
        pod = self._pods.by_uid(notice.about.uid)
        self._on_job_of(pod.job_uid if pod else notice.about.uid)

    def _on_job_of(self, uid: str) -> None:
        if job := self._jobs.by_uid(uid):
            self._on_job(job)


def _job_name(pod: Pod) -> tuple[str, str]:
    return pod.meta.namespace, pod.job_name


def _subject(notice: Notice) -> tuple[str, str]:
    """An Event can name a UID of any namespace, and counts only in its own."""
    return notice.meta.namespace, notice.about.uid
