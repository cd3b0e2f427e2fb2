"""Looking up what a run waits for, and waking the run when that changes.

Nothing is kept of these objects: their watches only enqueue keys. Each starts when its kind is first waited for.
"""

import threading
from collections import defaultdict
from functools import partial

from jobledger.core.cluster.readiness import Readiness, Reference, readiness
from jobledger.core.manifest.tree import Tree, text
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.reflector import Notifier, Reflector
from jobledger.operator.queue import Key, Queue

_SERVICE_NAME = "kubernetes.io/service-name"


class DependencyWatcher:
    def __init__(self, client: Client, namespace: str | None, queue: Queue, watch_seconds: int) -> None:
        self._client, self._namespace, self._queue, self._watch_seconds = client, namespace, queue, watch_seconds
        self._subscribers: dict[kinds.Kind, defaultdict[tuple[str, str], set[Key]]] = {}
        self._lock = threading.Lock()

    def look_up(self, key: Key, reference: Reference) -> Readiness:
        """It subscribes before it reads, so no change falls between the two."""
        kind, slices = kinds.BY_NAME[reference.kind], []
        self.subscribe(key, kind, reference.name)
        if kind is kinds.SERVICE:
            self.subscribe(key, kinds.ENDPOINT_SLICE, reference.name)
            slices = list(self._client.list(kinds.ENDPOINT_SLICE, key.namespace, f"{_SERVICE_NAME}={reference.name}"))
        return readiness(kind.kind, self._client.get(kind, key.namespace, reference.name), slices)

    def subscribe(self, key: Key, kind: kinds.Kind, name: str) -> None:
        with self._lock:
            if kind not in self._subscribers:
                self._subscribers[kind], sink = defaultdict(set), Notifier(partial(self._wake, kind))
                Reflector(self._client, kind, self._namespace, {}, sink, self._watch_seconds).start()
            self._subscribers[kind][key.namespace, name].add(key)

    def _wake(self, kind: kinds.Kind, changed: Tree | None) -> None:
        """Enqueues each subscriber once. The pass that follows subscribes again, if it still has to wait."""
        name = ("labels", _SERVICE_NAME) if kind is kinds.ENDPOINT_SLICE else ("name",)
        place = text(changed, "metadata", "namespace"), text(changed, "metadata", *name)
        with self._lock:
            places = list(self._subscribers[kind]) if changed is None else [place]
            keys = [key for each in places for key in self._subscribers[kind].pop(each, ())]
        for key in keys:
            self._queue.add(key)
