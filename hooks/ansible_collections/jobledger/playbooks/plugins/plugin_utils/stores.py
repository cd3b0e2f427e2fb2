"""Where a report is kept. Both stores let several processes update it at once."""

import fcntl
import http.client
import json
import os
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

KEY = "play.json"
TIMEOUT = 3

_CONFLICTS = 5


class Store(Protocol):
    def update(self, change: Callable[[str], str]) -> None:
        """Replace the report, which is empty at first, by what `change` makes of it."""


class Refused(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(f"the API server answered {status}")
        self.status = status


class File:
    def __init__(self, path: str) -> None:
        self._path = Path(path)

    def __str__(self) -> str:
        return str(self._path)

    def update(self, change: Callable[[str], str]) -> None:
        with open(f"{self._path}.lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            draft = Path(f"{self._path}.new")
            draft.write_text(change(self._path.read_text(errors="replace") if self._path.exists() else ""))
            draft.replace(self._path)


class Record:
    """A key of the ConfigMap that the operator provides. It is reached directly: no proxy, and no redirect."""

    def __init__(self, name: str, credentials: str) -> None:
        self._name, self._credentials = name, Path(credentials)
        self._tls = ssl.create_default_context(cafile=self._credentials / "ca.crt")
        # As the cluster's own clients do, accept a certificate with no key identifier, and a CA that is not a root.
        self._tls.verify_flags = self._tls.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        self._address = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
        namespace = (self._credentials / "namespace").read_text().strip()
        self._path = f"/api/v1/namespaces/{namespace}/configmaps/{name}"

    def __str__(self) -> str:
        return f"ConfigMap {self._name}"

    def update(self, change: Callable[[str], str]) -> None:
        for attempts_left in reversed(range(_CONFLICTS)):
            record = self._request("GET")
            unchanged = {"resourceVersion": record["metadata"]["resourceVersion"]}
            report = change(record.get("data", {}).get(KEY, ""))
            try:
                self._request("PATCH", json.dumps({"metadata": unchanged, "data": {KEY: report}}))
                return
            except Refused as refusal:
                if refusal.status != http.client.CONFLICT or not attempts_left:
                    raise

    def _request(self, method: str, body: str | None = None) -> Any:
        headers = {
            # The kubelet replaces the token as it ages.
            "Authorization": "Bearer " + (self._credentials / "token").read_text().strip(),
            "Content-Type": "application/merge-patch+json",
            "User-Agent": "jobledger-callback",
        }
        connection = http.client.HTTPSConnection(*self._address, timeout=TIMEOUT, context=self._tls)
        try:
            connection.request(method, self._path, body, headers)
            response = connection.getresponse()
            if response.status != http.client.OK:
                raise Refused(response.status)
            return json.load(response)
        finally:
            connection.close()
