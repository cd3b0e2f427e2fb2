"""Following the logs of pods as they come and go."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from jobledger.core.cluster.objects import Pod
from jobledger.core.text.excerpts import log_line
from jobledger.core.text.redact import MASK
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError

_KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----\s*$")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/=]+\s*$")
_MOST_KEY_LINES = 120


def safe_lines(lines: Iterable[str]) -> Iterator[str]:
    """A live log made fit to print. A private key is the one credential that spans lines."""
    left = 0
    for line in lines:
        left = 0 if "-----END " in line else left
        yield MASK if left > 0 and _KEY_BODY.search(line[-200:]) else log_line(line)
        left = _MOST_KEY_LINES if _KEY_BEGINS.search(line) else left - 1


class LogStreams:
    """One thread for each start of each container. `write` gets the pod, the container's name and a safe line."""

    def __init__(self, client: Client, write: Callable[[Pod, str, str], None], warn: Callable[[str], None]) -> None:
        self._client, self._write, self._warn = client, write, warn
        self._threads: dict[tuple[str, str, int], threading.Thread] = {}
        self.heard: set[str] = set()
        """The names of the pods that have said anything."""

    def follow(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            for container in pod.workers:
                key = (pod.meta.uid, container.name, container.restarts)
                if key not in self._threads and (container.running or container.exit or container.last_exit):
                    self._threads[key] = threading.Thread(target=self._stream, args=(pod, container.name), daemon=True)
                    self._threads[key].start()
                    if not container.running:  # Its whole log is there, so it can be told in order.
                        self._threads[key].join(2)

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _stream(self, pod: Pod, container: str) -> None:
        try:
            for line in safe_lines(self._client.log_lines(pod.meta.namespace, pod.meta.name, container, follow=True)):
                self.heard.add(pod.meta.name)
                self._write(pod, container, line)
        except ClusterError as error:
            if getattr(error, "code", 0) not in (400, 404):  # The pod has gone, which its Job's outcome will tell.
                self._warn(str(error))
