"""One replica's part in delegation, wired together."""

import socket
import threading
import time
from collections.abc import Mapping
from functools import partial

from jobledger.core.manifest.tree import Tree
from jobledger.kube.client import Client
from jobledger.operator.admission import certificate
from jobledger.operator.admission.bundle import Bundle
from jobledger.operator.admission.policies import Policies
from jobledger.operator.admission.policy_reporter import PolicyReporter
from jobledger.operator.admission.review import Scope, answer
from jobledger.operator.admission.server import HttpsServer
from jobledger.operator.cache import Cache


class Webhook:
    def __init__(
        self, client: Client, caches: Mapping[str | None, Cache], configuration: str, host: str, port: int
    ) -> None:
        """Make it before the caches start, or it misses their first Jobs."""
        identity = certificate.issue(socket.gethostname(), host)
        self._client, self._reporter = client, PolicyReporter(client, self._policies_of)
        self._scopes = {name: Scope(cache, Policies(name, self._reporter.on_policy)) for name, cache in caches.items()}
        self._bundle = Bundle(client, configuration, identity)
        self._server = HttpsServer(port, identity.context, partial(answer, self._scopes))
        for cache in caches.values():
            cache.job_listeners.append(self._reporter.on_job)

    def start(self, leading: threading.Event, watch_seconds: int) -> None:
        self._server.start()
        self._bundle.start(watch_seconds)
        for scope in self._scopes.values():
            scope.policies.start(self._client, watch_seconds)
        threading.Thread(target=self._reporter.work, args=(leading,), name="policies", daemon=True).start()

    @property
    def is_ready(self) -> bool:
        return self._bundle.has_joined and any(scope.is_synced for scope in self._scopes.values())

    def linger(self, seconds: int) -> None:
        """Serve on, since the API server learns only after us that this pod is going."""
        self._server.keeps_alive = False
        time.sleep(seconds)

    def _policies_of(self, namespace: str) -> list[Tree]:
        return (self._scopes.get(namespace) or self._scopes[None]).policies.of(namespace)
