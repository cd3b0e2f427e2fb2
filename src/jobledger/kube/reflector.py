"""Keeping up with one collection: list it, then watch it, for as long as the process lives."""

import logging
import random
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Protocol

from jobledger.core.manifest.tree import Tree, text
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Refused
from jobledger.kube.kinds import EVENT, Kind

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0


class Sink(Protocol):
    def replace(self, objects: Iterator[Tree]) -> None: ...
    def put(self, tree: Tree) -> None: ...
    def remove(self, tree: Tree) -> None: ...
    def tidy(self) -> None:
        """Called between watches, so it comes round even when nothing changes."""


class Reflector:
    def __init__(
        self, client: Client, kind: Kind, namespace: str | None, selectors: Mapping[str, str], sink: Sink, seconds: int
    ) -> None:
        self._client, self._kind, self._namespace, self._selectors = client, kind, namespace, selectors
        self._sink, self._seconds = sink, seconds
        self._version = ""
        self._must_list = True

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"watch-{self._kind.plural}", daemon=True).start()

    def _run(self) -> None:
        pause = _SHORTEST_PAUSE
        while True:
            began = time.monotonic()
            try:
                if self._must_list:
                    self._sink.replace(self._list())
                self._sink.tidy()
                self._watch()
            except ClusterError as error:
                # 410: the version is too old. 504: too new, as after a restore of etcd.
                if isinstance(error, Refused) and (error.code in (410, 504) or not self._version):
                    # Events get no bookmarks, so their watch expires whenever all is quiet. One from no version
                    # begins with those that exist, and spares an idle process the list.
                    self._must_list = not (self._kind is EVENT and self._version)
                    self._version = ""
                log.log(logging.INFO if getattr(error, "code", 0) == 410 else logging.WARNING, "%s", error)
            except Exception:
                self._must_list = True
                log.exception("the watch of %s failed", self._kind.plural)
            # Whatever ends quickly, with or without an error, must not be repeated quickly.
            if time.monotonic() - began > _LONGEST_PAUSE:
                pause = _SHORTEST_PAUSE
            else:
                time.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 2, _LONGEST_PAUSE)

    def _list(self) -> Iterator[Tree]:
        version = ""
        for page in self._client.pages(self._kind, self._namespace, self._selectors):
            version = text(page, "metadata", "resourceVersion")
            yield from page["items"] or ()
        self._version, self._must_list = version, False

    def _watch(self) -> None:
        seconds = round(self._seconds * random.uniform(0.75, 1))
        for event in self._client.watch(self._kind, self._namespace, self._selectors, self._version, seconds):
            if event["type"] == "DELETED":
                self._sink.remove(event["object"])
            elif event["type"] != "BOOKMARK":
                self._sink.put(event["object"])
            self._version = text(event, "object", "metadata", "resourceVersion")
