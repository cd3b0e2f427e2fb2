"""Reading pods' logs, and storing whole ones. A log that cannot be had is no reason to hold back an outcome."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TypeVar

from jobledger.core import keys
from jobledger.core.cluster.objects import Meta
from jobledger.core.engine.actions import DeleteLog, LogWrite, ReadLog, StoreLog
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import stored_logs
from jobledger.core.ledger.stored_logs import LOG_BYTES, StoredLog
from jobledger.core.manifest.tree import Tree
from jobledger.core.models import updated
from jobledger.core.text.clipping import Clipping
from jobledger.core.text.excerpts import NO_LOG, TAIL_LINES, one_line
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Conflict, Refused, Unreachable
from jobledger.kube.kinds import CONFIG_MAP

PASS_SECONDS = 10
"""After this long, a pass reads no more of any whole log."""
_SILENCE_SECONDS = 3
_TAIL_TRIES = 3
_STORE_TRIES = 6  # Each takes several requests.

T = TypeVar("T")


class PodLogs:
    """For one stem and one pass. Nothing here raises a ClusterError, and no whole log outlasts its call."""

    def __init__(self, client: Client, namespace: str, warn: Callable[[str], None]) -> None:
        self._client, self._namespace, self._warn = client.hurried(_SILENCE_SECONDS), namespace, warn

    def tail(self, source: ReadLog) -> str:
        pod, container, previous = source
        read = partial(self._client.log_tail, self._namespace, pod, container, previous=previous)
        try:
            return _insist(lambda: read(lines=2 * TAIL_LINES, timeout=_SILENCE_SECONDS), _TAIL_TRIES)
        except ClusterError as error:
            self._warn(f"no log tail: {error}")
            return ""

    def write(self, action: LogWrite, observed: Observed) -> Observed:
        """What was observed, with what came of the action."""
        if isinstance(action, StoreLog):
            return replace(observed, stored_logs={**observed.stored_logs, action.log.key: self._store(action)})
        return replace(observed, deleted_logs={**observed.deleted_logs, action.log.key: self._delete(action)})

    def _store(self, action: StoreLog) -> StoredLog:
        """Its note, with its size or else with why it is given up."""
        body = cache(lambda: self._body(action))
        try:
            found = _insist(lambda: self._stored(action.metadata["name"], body), _STORE_TRIES, self._deadline)
        except ClusterError as error:
            self._warn(f"no stored log: {error}")
            return updated(action.log, problem=one_line(str(error)))
        size = Meta.parse(found).annotations.get(keys.LOG_SIZE, "")
        return updated(action.log, size=int(size[:15]) if size.isdecimal() else 0)

    def _delete(self, action: DeleteLog) -> bool:
        """Whether it is gone. A ConfigMap of its name that is no stored log stays."""
        try:
            found = self._client.get(CONFIG_MAP, self._namespace, action.name)
            if found and stored_logs.is_stored_log(found):
                self._client.delete(CONFIG_MAP, Meta.parse(found))
        except ClusterError as error:
            self._warn(str(error))
            return False
        return True

    @cached_property
    def _deadline(self) -> float:
        return time.monotonic() + PASS_SECONDS

    def _stored(self, name: str, body: Callable[[], Tree]) -> Tree:
        """It may be there already, from a pass that was cut short or from another replica."""
        if time.monotonic() >= self._deadline:
            raise ClusterError(f"the {PASS_SECONDS} s for storing logs had run out")
        if (found := self._client.get(CONFIG_MAP, self._namespace, name)) is None:
            return self._client.create(CONFIG_MAP, body())
        if not stored_logs.is_stored_log(found):
            raise ClusterError(f"ConfigMap {self._namespace}/{name} is someone else's; rename it")
        return found

    def _body(self, action: StoreLog) -> Tree:
        """Each container gets an equal part of the room that those before it have left."""
        logs: dict[str, str] = {}
        room, size = LOG_BYTES, 0
        failure = None if action.sources else ClusterError(f"pod {action.log.pod} no longer had that log")
        for place, source in enumerate(action.sources):
            clipping = Clipping(room // (len(action.sources) - place))
            try:
                is_complete = self._read(source, clipping)
            except ClusterError as error:
                failure, is_complete = error, False
            logs[source.container] = clipping.text(is_complete=is_complete)
            room, size = room - clipping.held, size + clipping.size
        if failure and not size:
            raise failure
        return {"metadata": action.metadata | {"annotations": {keys.LOG_SIZE: str(size)}}} | stored_logs.content(logs)

    def _read(self, source: ReadLog, clipping: Clipping) -> bool:
        """Whether it came to the end in time."""
        if time.monotonic() >= self._deadline:
            return False
        for chunk in self._client.log_chunks(self._namespace, source.pod, source.container, previous=source.previous):
            if not clipping.size and chunk.decode(errors="replace").startswith(NO_LOG):
                raise ClusterError(f"the node no longer had the log of pod {source.pod}")
            clipping.feed(chunk)
            if time.monotonic() >= self._deadline:
                return False
        return True


def _insist(call: Callable[[], T], tries: int, until: float = float("inf")) -> T:
    """Try again, briefly, after an error that may pass."""
    for _ in range(tries - 1):
        try:
            return call()
        except ClusterError as error:
            may_pass = isinstance(error, Unreachable | Conflict) or (isinstance(error, Refused) and error.is_transient)
            if not may_pass or time.monotonic() >= until:
                raise
        time.sleep(0.1)
    return call()
