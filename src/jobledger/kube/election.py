"""Leader election on a Lease. It only saves duplicate work: nothing is unsafe with two leaders.

A holder's term is timed on our own monotonic clock, from when we last saw the Lease change, so the nodes'
clocks need not agree.
"""

import logging
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from jobledger.core.manifest.tree import Tree, mapping
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Conflict
from jobledger.kube.kinds import LEASE

log = logging.getLogger(__name__)

TERM = 15
_STEP_DOWN_AFTER = 10
_PERIOD = 2


class Election:
    def __init__(self, client: Client, namespace: str, name: str, identity: str) -> None:
        self._client, self._namespace, self._name, self._identity = client, namespace, name, identity
        self._lease: Tree | None = None
        self._changed = self._renewed = time.monotonic()

    def run(self, leading: threading.Event, stopping: threading.Event) -> None:
        """Keep `leading` true to the Lease until told to stop, and then hand the Lease over."""
        while not stopping.is_set():
            try:
                leads = self._try()
            except Conflict:
                leads = False
            except ClusterError as error:
                log.warning("%s", error)
                leads = leading.is_set() and time.monotonic() - self._renewed < _STEP_DOWN_AFTER
            if leads != leading.is_set():
                log.info("leading" if leads else "no longer leading")
                leading.set() if leads else leading.clear()
            stopping.wait(_PERIOD)
        if leading.is_set():
            leading.clear()
            with suppress(ClusterError):
                self._release()

    def _release(self) -> None:
        """It is read anew, since the answer to our last renewal may have been lost."""
        lease = self._client.get(LEASE, self._namespace, self._name)
        if lease and (spec := mapping(lease, "spec")).get("holderIdentity") == self._identity:
            self._client.replace(LEASE, lease | {"spec": spec | {"holderIdentity": ""}})

    def _try(self) -> bool:
        lease = self._client.get(LEASE, self._namespace, self._name)
        if mapping(lease, "spec") != mapping(self._lease, "spec"):
            self._changed = time.monotonic()
        self._lease, spec = lease, mapping(lease, "spec")
        holder = spec.get("holderIdentity")
        if holder and holder != self._identity and time.monotonic() - self._changed < TERM:
            return False
        began, now = time.monotonic(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if holder != self._identity:
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec = spec | {"holderIdentity": self._identity, "leaseDurationSeconds": TERM, "renewTime": now}
        if lease:
            self._lease = self._client.replace(LEASE, lease | {"spec": spec})
        else:
            metadata = {"namespace": self._namespace, "name": self._name}
            self._lease = self._client.create_by_name(LEASE, {"metadata": metadata, "spec": spec})
        self._renewed = began
        return True
