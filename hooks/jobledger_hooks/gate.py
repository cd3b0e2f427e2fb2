"""The gate: an init container that ends once each `STEM=HASH` has completed or was skipped.

It reads only the ledgers, so it needs no operator to be up and no Job to be left. On a version that came to
nothing it fails, and says why in the pod's status. The kubelet starts it again, so a rerun still opens it.
"""

import signal
import sys
import time
from functools import lru_cache

from jobledger.core.errors import JobledgerError
from jobledger.core.identity import names
from jobledger.core.ledger.gates import Passage, passage
from jobledger.core.manifest import sidecar
from jobledger.core.manifest.tree import text
from jobledger.kube import ledgers
from jobledger.kube.client import Client
from jobledger.kube.connection import in_cluster
from jobledger.kube.kinds import CONFIG_MAP
from jobledger.kube.reflector import ListWatch

_WATCH_SECONDS = 30
_SHORTEST_ROUND = 1.0
_PATIENCE_SECONDS = 300


def await_version(client: Client, stem: str, version: str, patience: float) -> Passage:
    """Wait as long as the ledger shows the version under way, and otherwise for `patience` seconds.

    A version that was replaced before the operator saw it never enters the ledger, and looks like one yet to come.
    """
    name, heard = names.ledger_name(stem), time.monotonic()
    say = lru_cache(maxsize=1)(lambda why: print(f"waiting for {stem} {version}: {why}", flush=True))  # No repeats.
    while True:
        began = time.monotonic()
        try:
            stored = ledgers.read(client, client.namespace, name)
            if (found := passage(stored.ledger, version)).answer != "wait":
                return found
            if stored.ledger.owner and version in stored.ledger.versions:
                heard = began
            say(why := found.why)
            _await_change(client, stored)
        except JobledgerError as error:
            say(why := str(error))
        if began - heard > patience:
            return Passage("fail", f"unknown after {patience:g} s: {why}")
        time.sleep(max(began + _SHORTEST_ROUND - time.monotonic(), 0))


def _await_change(client: Client, stored: ledgers.Stored) -> None:
    source = ListWatch(client, CONFIG_MAP, client.namespace, {"fieldSelector": f"metadata.name={stored.name}"})
    # Only a list gives a version that is sure to be watchable. The ledger's own may be too old, and a watch from
    # none is refused by an API server whose etcd cannot report progress.
    listed = list(source.list())
    if text(listed, 0, "metadata", "resourceVersion") == text(stored.config_map, "metadata", "resourceVersion"):
        next(source.watch(_WATCH_SECONDS), None)


def main() -> str | None:
    # The first process of a container ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        client = Client(in_cluster(sidecar.CREDENTIALS))
    except JobledgerError as error:
        return f"jobledger: {error}"
    for stem, _, version in (argument.partition("=") for argument in sys.argv[1:]):
        found = await_version(client, stem, version, _PATIENCE_SECONDS)
        if found.answer == "fail":
            return f"jobledger: {stem} {version} is {found.why}; see: jobledger status -n {client.namespace}"
        print(f"{stem} {version} is {found.why}", flush=True)
    return None
