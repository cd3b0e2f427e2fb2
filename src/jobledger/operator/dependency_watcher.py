"""Looking up what a run waits for, and waking the run when that changes.

Nothing is kept of these objects: their watches only enqueue keys. Each starts when its kind is first waited for.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator

from jobledger.core.cluster.readiness import Readiness, Reference, readiness
from jobledger.core.manifest.tree import Tree, text
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.reflector import Reflector
from jobledger.operator.queue import Key, Queue

_SERVICE_NAME = "kubernetes.io/service-name"


class _Notifier:
    """Enqueues each subscriber once. The pass that follows subscribes again, if it still has to wait."""

    def __init__(self, kind: kinds.Kind, queue: Queue) -> None:
        self._name = ("labels", _SERVICE_NAME) if kind is kinds.ENDPOINT_SLICE else ("name",)
        self._queue, self._lock = queue, threading.Lock()
        self._subscribers: defaultdict[tuple[str, str], set[Key]] = defaultdict(set)

    def subscribe(self, key: Key, name: str) -> None:
        with self._lock:
            self._subscribers[key.namespace, name].add(key)

    def replace(self, objects: Iterator[Tree]) -> None:
        for _ in objects:  # The watch goes on from the end of the list, and anything may have happened before.
            pass
        self._notify(list(self._subscribers))

    def put(self, tree: Tree) -> None:
        self._notify([(text(tree, "metadata", "namespace"), text(tree, "metadata", *self._name))])

    remove = put

    def tidy(self) -> None:
        pass

    def _notify(self, places: list[tuple[str, str]]) -> None:
        with self._lock:
            keys = [key for place in places for key in self._subscribers.pop(place, ())]
        for key in keys:
            self._queue.add(key)


class DependencyWatcher:
    def __init__(self, client: Client, namespace: str | None, queue: Queue, watch_seconds: int) -> None:
        self._client, self._namespace, self._queue, self._watch_seconds = client, namespace, queue, watch_seconds
        self._notifiers: dict[kinds.Kind, _Notifier] = {}
        self._lock = threading.Lock()

    def look_up(self, key: Key, reference: Reference) -> Readiness:
        """It subscribes before it reads, so no change falls between the two."""
        kind, slices = kinds.BY_NAME[reference.kind], []
        self._notifier(kind).subscribe(key, reference.name)
        if kind is kinds.SERVICE:
            self._notifier(kinds.ENDPOINT_SLICE).subscribe(key, reference.name)
            slices = list(self._client.list(kinds.ENDPOINT_SLICE, key.namespace, f"{_SERVICE_NAME}={reference.name}"))
        return readiness(kind.kind, self._client.get(kind, key.namespace, reference.name), slices)

    def _notifier(self, kind: kinds.Kind) -> _Notifier:
        with self._lock:
            if kind not in self._notifiers:
                self._notifiers[kind] = _Notifier(kind, self._queue)
                Reflector(self._client, kind, self._namespace, {}, self._notifiers[kind], self._watch_seconds).start()
            return self._notifiers[kind]
