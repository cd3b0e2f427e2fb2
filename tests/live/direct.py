"""Requests through one `kubectl proxy`. A kubectl for each look and each chore would take half the cores."""

import atexit
import json
import socket
import subprocess
import tempfile
import threading
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

# By the names that tests use. kubectl finds any other kind itself.
_KINDS = {
    name: (root, plural)
    for root, plurals in {
        "/api/v1": ("configmaps", "events", "pods", "resourcequotas", "serviceaccounts"),
        "/apis/apps/v1": ("deployments", "statefulsets"),
        "/apis/batch/v1": ("cronjobs", "jobs"),
        "/apis/coordination.k8s.io/v1": ("leases",),
        "/apis/jobledger.dev/v1alpha1": ("ansiblejobs", "managedjobs"),
    }.items()
    for plural in plurals
    for name in (plural, plural[:-1])
} | {"applications.argoproj.io": ("/apis/argoproj.io/v1alpha1", "applications")}


def path_of(namespace: str, kind: str, name: str = "") -> str:
    root, plural = _KINDS[kind]
    return f"{root}/namespaces/{namespace}/{plural}/{name}".rstrip("/")


class Direct:
    """Any fault but a 404 fails an assertion, which to `wait_for` is "not yet"."""

    def __init__(self, kubeconfig: Path) -> None:
        self._kubeconfig, self._socket, self._lock = kubeconfig, "", threading.Lock()

    def knows(self, kind: str) -> bool:
        return kind in _KINDS

    def send(self, method: str, path: str, body: object = None) -> bytes | None:
        """None for a 404. A patch is a merge patch."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            with closing(HTTPConnection("localhost")) as connection:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(60)
                connection.sock.connect(self._proxy())
                connection.request(method, path, body and json.dumps(body), {"Content-Type": media})
                response = connection.getresponse()
                answer = response.read()
        except (OSError, HTTPException) as error:
            raise AssertionError(f"cannot {method} {path}: {error!r}") from None
        if response.status == 404:
            return None
        assert response.status < 300, f"cannot {method} {path}: {response.status} {answer!r}"
        return answer

    def read(self, namespace: str, kind: str, name: str = "", selector: str = "") -> dict[str, Any] | None:
        """An object or a list, as kubectl prints it. None if there is no such object."""
        body = self.send("GET", f"{path_of(namespace, kind, name)}?{urlencode({'labelSelector': selector})}")
        if body is None:
            assert name, f"the cluster has no {kind}"
            return None
        found = json.loads(body)
        for each in found.get("items", [found]):
            each |= {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
            each["metadata"].pop("managedFields", None)
        return found

    def _proxy(self) -> str:
        with self._lock:
            if not self._socket:
                folder = tempfile.TemporaryDirectory()
                place = f"{folder.name}/socket"
                flags = ("--kubeconfig", self._kubeconfig, "--unix-socket", place, "--reject-paths=^$")
                process = subprocess.Popen(
                    ["kubectl", "proxy", *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
                )
                atexit.register(lambda: (process.terminate(), process.wait(), folder.cleanup()))
                assert process.stdout.readline(), "kubectl proxy did not start"
                self._socket = place
            return self._socket
