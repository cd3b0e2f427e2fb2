"""Keeping a replica's certificate in the webhook configuration's `caBundle`.

The bundle holds one certificate for each pod. Whoever adds its own drops those whose pods are gone. The pods are
listed after the bundle is read, and the write fails if that has changed, so no living replica's is ever dropped.
"""

import logging
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator

from jobledger.core.cluster.objects import Meta
from jobledger.core.manifest.tree import Tree, sequence, text
from jobledger.kube.client import FIELD_MANAGER, Client
from jobledger.kube.errors import ClusterError, Conflict
from jobledger.kube.kinds import MUTATING_WEBHOOKS, POD
from jobledger.kube.reflector import Notifier, Reflector
from jobledger.operator.admission.certificate import Identity, by_pod

log = logging.getLogger(__name__)

_REPLICAS = "app.kubernetes.io/component=operator"
# Something that wipes the bundle at every turn must not be answered in a tight loop.
_PAUSE, _PAUSE_AFTER_ERROR = 0.2, 2.0


class Bundle:
    def __init__(self, client: Client, configuration: str, identity: Identity) -> None:
        self._client, self._name, self._identity = client, configuration, identity
        self._changed = threading.Event()
        self.has_joined = False

    def start(self, watch_seconds: int) -> None:
        named, sink = {"fieldSelector": f"metadata.name={self._name}"}, Notifier(lambda _: self._changed.set())
        Reflector(self._client, MUTATING_WEBHOOKS, None, named, sink, watch_seconds).start()
        threading.Thread(target=self._keep, name="bundle", daemon=True).start()

    def _keep(self) -> None:
        while self._changed.wait():
            self._changed.clear()
            try:
                self._join()
            except Conflict:  # Another replica was quicker.
                self._changed.set()
            except ClusterError as error:
                log.warning("%s", error)
                self._changed.set()
                time.sleep(_PAUSE_AFTER_ERROR)
            time.sleep(_PAUSE)

    def _join(self) -> None:
        if not (configuration := self._client.get(MUTATING_WEBHOOKS, "", self._name)):
            log.info("waiting for MutatingWebhookConfiguration %s, which the chart makes", self._name)
            return
        if any(self._identity.certificate not in bundle for bundle in _bundles(configuration)):
            pods = {Meta.parse(pod).name for pod in self._client.list(POD, self._client.namespace, _REPLICAS)}
            patch = joining(configuration, self._identity, pods)
            self._client.json_patch(MUTATING_WEBHOOKS, Meta.parse(configuration), patch, FIELD_MANAGER)
            log.info("added its certificate to MutatingWebhookConfiguration %s", self._name)
        self.has_joined = True


def joining(configuration: Tree, identity: Identity, pods: Collection[str]) -> list[Tree]:
    """The JSON Patch. A container that restarts has its pod's name, and so replaces its old certificate."""
    present = by_pod(b"".join(_bundles(configuration)))
    kept = {pod: pem for pod, pem in present.items() if pod in pods} | {identity.pod: identity.certificate}
    value, count = b64encode(b"".join(kept.values())).decode(), len(sequence(configuration, "webhooks"))
    return [{"op": "add", "path": f"/webhooks/{each}/clientConfig/caBundle", "value": value} for each in range(count)]


def _bundles(configuration: Tree) -> Iterator[bytes]:
    return (b64decode(text(each, "clientConfig", "caBundle")) for each in sequence(configuration, "webhooks"))
