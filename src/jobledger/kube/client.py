"""A few verbs for any kind, on plain mappings. Every request has a timeout, and none is retried here."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import urllib3

from jobledger.core.objects import Meta
from jobledger.core.tree import Tree, dig, mapping, text
from jobledger.core.version import __version__
from jobledger.kube.connection import Connection
from jobledger.kube.errors import Conflict, NotFound, Unreachable, refusal
from jobledger.kube.kinds import POD, Kind

FIELD_MANAGER = "jobledger"

_PAGE_SIZE = 500
_CHUNK = 1 << 16
_WATCH_GRACE = 5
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

    def create(self, kind: Kind, body: Tree) -> Tree:
        return self._write("create", "POST", kind, body)

    def replace(self, kind: Kind, body: Tree, subresource: str = "") -> Tree:
        """Conflicts unless the body's `resourceVersion` is the object's."""
        return self._write("update", "PUT", kind, body, subresource=subresource)

    def patch(self, kind: Kind, seen: Meta, patch: Tree, subresource: str = "") -> Tree:
        """A merge patch, which conflicts unless the object is still as it was seen."""
        place = {"namespace": seen.namespace, "name": seen.name, "resourceVersion": seen.version}
        body = patch | {"metadata": patch.get("metadata", {}) | place}
        return self._write("patch", "PATCH", kind, body, "application/merge-patch+json", subresource)

    def delete(self, kind: Kind, seen: Meta) -> None:
        """Delete that very object and then its dependents. One that is gone already is fine."""
        options = {"preconditions": {"uid": seen.uid}, "propagationPolicy": "Background"}
        action, path = f"delete {kind.kind} {seen.namespace}/{seen.name}", kind.path(seen.namespace, seen.name)
        with suppress(NotFound, Conflict):
            self._call(action, "DELETE", path, None, options, "application/json")

    def log_tail(self, namespace: str, pod: str, container: str, *, previous: bool, lines: int, timeout: float) -> str:
        query: _Query = {"container": container, "previous": str(previous).lower(), "tailLines": lines}
        action, end = f"read the log of pod {namespace}/{pod}", b""
        with self._open(action, "GET", POD.path(namespace, pod, "log"), query, None, "", timeout) as response:
            for chunk in response.stream(_CHUNK):  # A line has no bound, and the API can cut only the end off.
                end = (end + chunk)[-_CHUNK:]
        return end.decode(errors="replace")

    def watch(self, kind: Kind, namespace: str | None, selectors: _Query, version: str, seconds: int) -> Iterator[Tree]:
        """The events after `version`, for about `seconds`. A watch that outstays that in silence is Unreachable."""
        action = f"watch {kind.plural} in {namespace or 'all namespaces'}"
        query = {
            **selectors,
            "watch": 1,
            "allowWatchBookmarks": 1,
            "resourceVersion": version,
            "timeoutSeconds": seconds,
        }
        with self._open(action, "GET", kind.path(namespace), query, None, "", seconds + _WATCH_GRACE) as response:
            pending = b""
            while chunk := response.read1(_CHUNK):
                *lines, pending = (pending + chunk).split(b"\n")
                for event in map(_parsed, filter(None, lines)):
                    if event.get("type") in ("ERROR", None):
                        raise refusal(action, dig(event, "object", "code") or 500, mapping(event, "object"))
                    yield event

    def _write(
        self, verb: str, method: str, kind: Kind, body: Tree, media: str = "application/json", subresource: str = ""
    ) -> Tree:
        namespace, name = body["metadata"]["namespace"], text(body, "metadata", "name")
        body = {"apiVersion": kind.api_version, "kind": kind.kind} | body
        path = kind.path(namespace) if method == "POST" else kind.path(namespace, name, subresource)
        action = f"{verb} {kind.kind} {namespace}/{name}"
        return self._call(action, method, path, {"fieldManager": FIELD_MANAGER}, body, media)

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
            # Whatever cut this connection may have cut the idle ones too, and each would cost a timeout of its own.
            connection.pool.clear()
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
