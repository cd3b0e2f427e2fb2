"""Reading ledgers, and the one function that writes them. Every write is a compare-and-swap."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from jobledger.core import keys
from jobledger.core.ledger import Ledger, codec
from jobledger.core.manifest.tree import Tree, mapping
from jobledger.kube.client import Client
from jobledger.kube.errors import Conflict, NotFound
from jobledger.kube.kinds import CONFIG_MAP

_TRIES = 20
# Where Argo CD tracks by the release's label, it takes a ledger for a leftover of the Application, and prunes it.
_KEPT = {keys.ARGO_COMPARE_OPTIONS: "IgnoreExtraneous", keys.ARGO_SYNC_OPTIONS: "Prune=false,Delete=false"}


@dataclass(frozen=True)
class Stored:
    """A ledger as last read. Without a ConfigMap it is empty."""

    namespace: str
    name: str
    config_map: Tree | None
    ledger: Ledger


def read(client: Client, namespace: str, name: str) -> Stored:
    config_map = client.get(CONFIG_MAP, namespace, name)
    return Stored(namespace, name, config_map, codec.parse(config_map) if config_map else Ledger())


def write(client: Client, stored: Stored, ledger: Ledger, release: str = "") -> Stored:
    """Raises Conflict or NotFound if the ConfigMap is no longer as it was read. Others' additions to it stay."""
    old = stored.config_map or {"metadata": {"namespace": stored.namespace, "name": stored.name}}
    labels = mapping(old, "metadata", "labels") | {keys.LEDGER: "true"} | ({keys.INSTANCE: release} if release else {})
    body = old | {
        "metadata": old["metadata"]
        | {"labels": labels, "annotations": _KEPT | mapping(old, "metadata", "annotations")},
        "data": mapping(old, "data") | codec.data_of(ledger),
    }
    written = client.replace(CONFIG_MAP, body) if stored.config_map else client.create_by_name(CONFIG_MAP, body)
    return Stored(stored.namespace, stored.name, written, ledger)


def update(client: Client, namespace: str, name: str, change: Callable[[Ledger], Ledger], release: str = "") -> Ledger:
    """Apply a change to the ledger as it is now, again if someone else writes first."""
    tries = _TRIES
    while True:
        stored = read(client, namespace, name)
        changed = change(stored.ledger)
        try:
            return changed if changed == stored.ledger else write(client, stored, changed, release).ledger
        except (Conflict, NotFound):
            if not (tries := tries - 1):
                raise
        # Writers that retry in step would have the same one lose every time.
        time.sleep(random.uniform(0, 0.02 * (_TRIES - tries)))
