"""Keeping up with one collection: list it, then watch it, for as long as the process lives."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from typing import Protocol

from jobledger.core.manifest.tree import Tree, text
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Refused
from jobledger.kube.kinds import EVENT, Kind

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0
# Events have no watch cache and no bookmarks. To renew their watch from the last one seen, etcd goes through all that
# the cluster has written since, and takes no write meanwhile. So theirs lasts this many times as long.
_EVENTS_LONGER = 60


class Sink(Protocol):
    def replace(self, objects: Iterator[Tree]) -> None: ...
    def put(self, tree: Tree) -> None: ...
    def remove(self, tree: Tree) -> None: ...
    def tidy(self) -> None:
        """Called between watches, so it comes round even when nothing changes."""


class Notifier:
    """Keeps nothing. It tells of each object that changes, and with None, that any may have."""

    def __init__(self, tell: Callable[[Tree | None], None]) -> None:
        self._tell = tell

    def replace(self, objects: Iterator[Tree]) -> None:
        for _ in objects:  # The watch goes on from the end of the list.
            pass
        self._tell(None)

    def put(self, tree: Tree) -> None:
        self._tell(tree)

    remove = put

    def tidy(self) -> None:
        pass


class ListWatch:
    """Each watch goes on from the last list or event, so it misses nothing. Without a `version`, list first."""

    def __init__(self, client: Client, kind: Kind, namespace: str | None, selectors: Mapping[str, str]) -> None:
        self._client, self._collection, self.version = client, (kind, namespace, selectors), ""

    def list(self) -> Iterator[Tree]:
        for page in self._client.pages(*self._collection):
            yield from page["items"] or ()
        self.version = text(page, "metadata", "resourceVersion")

    def watch(self, seconds: int) -> Iterator[tuple[Tree, bool]]:
        """Each object that changes, and whether it was deleted."""
        for event in self._client.watch(*self._collection, self.version, seconds):
            if event["type"] != "BOOKMARK":
                yield event["object"], event["type"] == "DELETED"
            self.version = text(event, "object", "metadata", "resourceVersion")


class Reflector:
    def __init__(
        self,
        client: Client,
        kind: Kind,
        namespace: str | None,
        selectors: Mapping[str, str],
        sink: Sink,
        seconds: int,
        *,
        empty_on: HTTPStatus | None = None,
    ) -> None:
        """While it is refused with `empty_on`, the collection counts as empty."""
        self._empty_on = empty_on
        self._source = ListWatch(client, kind, namespace, selectors)
        self._kind, self._sink = kind, sink
        self._seconds = seconds * _EVENTS_LONGER if kind is EVENT else seconds

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"watch-{self._kind.plural}", daemon=True).start()

    def _run(self) -> None:
        source, sink, pause, must_list = self._source, self._sink, _SHORTEST_PAUSE, True
        while True:
            began = time.monotonic()
            try:
                if must_list:
                    sink.replace(source.list())
                    must_list = False
                sink.tidy()
                for tree, is_deleted in source.watch(round(self._seconds * random.uniform(0.75, 1))):
                    (sink.remove if is_deleted else sink.put)(tree)
            except ClusterError as error:
                must_list = self._recover(error, must_list)
            except Exception:
                must_list = True
                log.exception("the watch of %s failed", self._kind.plural)
            # Whatever ends quickly, with or without an error, must not be repeated quickly.
            if time.monotonic() - began > _LONGEST_PAUSE:
                pause = _SHORTEST_PAUSE
            else:
                time.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 2, _LONGEST_PAUSE)

    def _recover(self, error: ClusterError, must_list: bool) -> bool:
        """Returns whether to list again."""
        source = self._source
        if isinstance(error, Refused) and error.code == self._empty_on:
            log.debug("%s", error)
            self._sink.replace(iter(()))
            return True
        if isinstance(error, Refused) and (error.is_version_lost or not source.version):
            # A watch of Events expires whenever all is quiet. One from no version begins with those that exist,
            # and spares an idle process the list.
            must_list = not (self._kind is EVENT and source.version)
            source.version = ""
        log.log(logging.INFO if getattr(error, "code", 0) == 410 else logging.WARNING, "%s", error)
        return must_list
