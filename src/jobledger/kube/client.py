"""A few verbs for any kind, on plain mappings. Every request has a timeout, and none is retried here."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlencode

import urllib3

from jobledger.core.tree import Tree, text
from jobledger.core.version import __version__
from jobledger.kube.connection import Connection
from jobledger.kube.errors import NotFound, Unreachable, refusal
from jobledger.kube.kinds import Kind

FIELD_MANAGER = "jobledger"

_PAGE_SIZE = 500
_Query = Mapping[str, str | int]


class Client:
    def __init__(self, connection: Connection, timeout: float = 20) -> None:
        self._connection, self._timeout = connection, timeout
        self.namespace = connection.namespace

    def get(self, kind: Kind, namespace: str, name: str) -> Tree | None:
        try:
            return self._call(f"get {kind.kind} {namespace}/{name}", "GET", kind.path(namespace, name))
        except NotFound:
            return None

    def list(self, kind: Kind, namespace: str | None, labels: str = "") -> Iterator[Tree]:
        for page in self.pages(kind, namespace, {"labelSelector": labels}):
            yield from page["items"] or ()

    def pages(self, kind: Kind, namespace: str | None, selectors: _Query) -> Iterator[Tree]:
        action, token = f"list {kind.plural} in {namespace or 'all namespaces'}", ""
        while True:
            query = {**selectors, "limit": _PAGE_SIZE, "continue": token}
            yield (page := self._call(action, "GET", kind.path(namespace), query))
            if not (token := text(page, "metadata", "continue")):
                return

    def create_by_name(self, kind: Kind, body: Tree) -> Tree:
        """Create with only the rights that `resourceNames` can grant, which rule out a POST.

        A server-side apply ignores the version of an object that it creates, and conflicts if one exists with
        another. No object keeps version 1, so this never overwrites.
        """
        body = body | {"metadata": body["metadata"] | {"resourceVersion": "1"}}
        return self._write("create", "PATCH", kind, body, "application/apply-patch+yaml")

    def replace(self, kind: Kind, body: Tree) -> Tree:
        """Conflicts unless the body's `resourceVersion` is the object's."""
        return self._write("update", "PUT", kind, body)

    def _write(self, verb: str, method: str, kind: Kind, body: Tree, media: str = "application/json") -> Tree:
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        body = {"apiVersion": kind.api_version, "kind": kind.kind} | body
        action, query = f"{verb} {kind.kind} {namespace}/{name}", {"fieldManager": FIELD_MANAGER}
        return self._call(action, method, kind.path(namespace, name), query, body, media)

    def _call(
        self,
        action: str,
        method: str,
        path: str,
        query: _Query | None = None,
        body: Tree | None = None,
        media: str = "",
    ) -> Tree:
        with self._open(action, method, path, query or {}, body, media, self._timeout) as response:
            if "kind" not in (result := _parsed(response.read())):
                raise Unreachable(f"cannot {action}: {self._connection.url} is not a Kubernetes API; check the context")
            return result

    @contextmanager
    def _open(
        self,
        action: str,
        method: str,
        path: str,
        query: _Query,
        body: Tree | None,
        media: str,
        timeout: float,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        connection = self._connection
        url = f"{connection.url}{path}?{urlencode({key: value for key, value in query.items() if value != ''})}"
        try:
            headers = {
                "Accept": "application/json, */*",
                "Authorization": connection.authorization(),
                "Content-Type": media,
                "User-Agent": f"jobledger/{__version__}",
            }
            response = connection.pool.request(
                method,
                url,
                body=None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace"),
                headers={name: value for name, value in headers.items() if value},
                timeout=urllib3.Timeout(connect=min(timeout, 10), read=timeout),
                retries=False,
                preload_content=False,
            )
            try:
                if response.status >= 300:
                    raise refusal(action, response.status, _parsed(response.read()))
                yield response
            finally:
                response.close()  # Closes the socket only if the body was left unread.
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = _cause(error)
            remedy = "check the network and the kube context"
            raise Unreachable(f"cannot {action}: no answer from {connection.url} ({cause}); {remedy}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, urllib3.exceptions.SSLError):
        return f"TLS: {getattr(error.args[0], 'verify_message', None) or 'the handshake failed'}"
    plain = "timed out" if isinstance(error, urllib3.exceptions.TimeoutError) else "the connection broke"
    return getattr(error.__cause__ or error, "strerror", None) or plain


def _parsed(body: bytes) -> Tree:
    try:
        value = json.loads(body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
