"""A few verbs for any kind, on plain mappings. Every request has a timeout.

One is sent again only where that cannot do its work twice: after a 401, with new credentials, and when the server
asks for a pause.
"""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlencode

import urllib3

from jobledger.core.cluster.objects import Meta
from jobledger.core.manifest.tree import Tree, dig, mapping, text
from jobledger.core.version import __version__
from jobledger.kube import nesting
from jobledger.kube.connection import Connection
from jobledger.kube.errors import Conflict, NotFound, Unreachable, cause_of, refusal
from jobledger.kube.kinds import CRON_JOB, JOB, POD, SELF_REVIEW, Kind

FIELD_MANAGER = "jobledger"

_PAGE_SIZE = 500
_CHUNK = 1 << 16
_WATCH_GRACE = 5
_IDLE_CUT_SECONDS = 45
"""After this long, a load balancer may cut a watch for being idle, which is no outage."""
_JSON = "application/json"
_APPLY = "application/apply-patch+yaml"
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_LONGEST_SILENCE = 24 * 3600
_ATTEMPTS = 11
_PATIENCE = 3
"""How many timeouts the pauses of one request may add up to."""
_Query = Mapping[str, str | int]


class _Request(NamedTuple):
    action: str
    """What it does, for an error's message."""
    path: str
    query: _Query
    method: str = "GET"
    body: Tree | Sequence[Tree] | None = None
    media: str = ""
    """The type of the body, or without one, of the answer that is wanted."""


class Client:
    def __init__(self, connection: Connection, timeout: float = 20, *, patient: bool = True) -> None:
        """Unless `patient`, a request fails at once where the server asks for a pause."""
        self._connection, self._timeout, self._patient = connection, timeout, patient
        self.namespace = connection.namespace

    def hurried(self, timeout: float) -> "Client":
        """One on the same connection that waits no longer than this, and for no pause."""
        return Client(self._connection, min(timeout, self._timeout), patient=False)

    def get(self, kind: Kind, namespace: str, name: str) -> Tree | None:
        try:
            return self._call(_Request(f"get {kind.kind} {namespace}/{name}", kind.path(namespace, name), {}))
        except NotFound:
            return None

    def list(self, kind: Kind, namespace: str | None, labels: str = "") -> Iterator[Tree]:
        for page in self.pages(kind, namespace, {"labelSelector": labels}):
            yield from page["items"] or ()

    def list_at_once(self, kind: Kind, namespace: str | None, labels: str = "", fields: str = "") -> Sequence[Tree]:
        """In one request, however many there are."""
        return self._call(_listing(kind, namespace, {"labelSelector": labels, "fieldSelector": fields}))["items"] or ()

    def exists(self, kind: Kind, namespace: str, labels: str) -> bool:
        """Whether any object has these labels. No object's content is fetched."""
        request = _listing(kind, namespace, {"labelSelector": labels, "limit": 1})
        return bool(self._call(request._replace(media=_METADATA_ONLY))["items"])

    def metadata(self, kind: Kind, namespace: str, labels: str) -> Iterator[Tree]:
        """The objects that have these labels, without their content."""
        for page in self.pages(kind, namespace, {"labelSelector": labels}, _METADATA_ONLY):
            yield from page["items"] or ()

    def pages(self, kind: Kind, namespace: str | None, selectors: _Query, media: str = "") -> Iterator[Tree]:
        token = ""
        while True:
            request = _listing(kind, namespace, {**selectors, "limit": _PAGE_SIZE, "continue": token})
            yield (page := self._call(request._replace(media=media)))
            if not (token := text(page, "metadata", "continue")):
                return

    def create_by_name(self, kind: Kind, body: Tree) -> Tree:
        """Create with only the rights that `resourceNames` can grant, which rule out a POST.

        A server-side apply ignores the version of an object that it creates, and conflicts if one exists with
        another. No object keeps version 1, so this never overwrites.
        """
        body = body | {"metadata": body["metadata"] | {"resourceVersion": "1"}}
        return self._write("create", "PATCH", kind, body, _APPLY)

    def apply(self, kind: Kind, body: Tree) -> Tree:
        """Create or overwrite, whoever wrote it last."""
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        body, query = {"apiVersion": kind.api_version, "kind": kind.kind} | body, {"fieldManager": FIELD_MANAGER}
        action, path = f"write {kind.kind} {namespace}/{name}", kind.path(namespace, name)
        return self._call(_Request(action, path, query | {"force": "true"}, "PATCH", body, _APPLY))

    def username(self) -> str:
        """Who the API server takes us for."""
        review = {"apiVersion": SELF_REVIEW.api_version, "kind": SELF_REVIEW.kind}
        found = self._call(_Request("ask who you are", SELF_REVIEW.path(None), {}, "POST", review, _JSON))
        return text(found, "status", "userInfo", "username")

    def create(self, kind: Kind, body: Tree, *, dry_run: bool = False) -> Tree:
        return self._write("create", "POST", kind, body, dry_run=dry_run)

    def replace(self, kind: Kind, body: Tree, subresource: str = "") -> Tree:
        """Conflicts unless the body's `resourceVersion` is the object's."""
        return self._write("update", "PUT", kind, body, part=subresource)

    def patch(self, kind: Kind, seen: Meta, patch: Tree, subresource: str = "") -> Tree:
        """A merge patch, which conflicts unless the object is still as it was seen."""
        place = {"namespace": seen.namespace, "name": seen.name, "resourceVersion": seen.version}
        body = patch | {"metadata": patch.get("metadata", {}) | place}
        return self._write("patch", "PATCH", kind, body, "application/merge-patch+json", subresource)

    def json_patch(self, kind: Kind, seen: Meta, operations: Sequence[Tree], manager: str) -> Tree:
        """The same as a JSON Patch, whose fields go to that field manager."""
        body = [{"op": "replace", "path": "/metadata/resourceVersion", "value": seen.version}, *operations]
        action, path = f"patch {kind.kind} {seen.namespace}/{seen.name}", kind.path(seen.namespace, seen.name)
        return self._call(
            _Request(action, path, {"fieldManager": manager}, "PATCH", body, "application/json-patch+json")
        )

    def scale(self, kind: Kind, namespace: str, name: str, replicas: int) -> None:
        action, path = f"scale {kind.kind} {namespace}/{name}", kind.path(namespace, name, "scale")
        self._call(
            _Request(action, path, {}, "PATCH", {"spec": {"replicas": replicas}}, "application/merge-patch+json")
        )

    def delete(self, kind: Kind, seen: Meta, *, foreground: bool = False, if_unchanged: bool = False) -> bool:
        """Delete that very object, after its dependents if `foreground`. False if it has gone or changed already."""
        preconditions = {"uid": seen.uid} | ({"resourceVersion": seen.version} if if_unchanged else {})
        options = {"preconditions": preconditions, "propagationPolicy": "Foreground" if foreground else "Background"}
        action, path = f"delete {kind.kind} {seen.namespace}/{seen.name}", kind.path(seen.namespace, seen.name)
        with suppress(NotFound, Conflict):
            self._call(_Request(action, path, {}, "DELETE", options, _JSON))
            return True
        return False

    def log_tail(self, namespace: str, pod: str, container: str, *, previous: bool, lines: int, timeout: float) -> str:
        request, end = _log(namespace, pod, container=container, previous=str(previous).lower(), tailLines=lines), b""
        with self._open(request, timeout) as response:
            for chunk in response.stream(_CHUNK):  # A line has no bound, and the API can cut only the end off.
                end = (end + chunk)[-_CHUNK:]
        return end.decode(errors="replace")

    def log_chunks(self, namespace: str, pod: str, container: str, *, previous: bool) -> Iterator[bytes]:
        """As they arrive, so that the caller can give up on a log that trickles."""
        request = _log(namespace, pod, container=container, previous=str(previous).lower())
        with self._open(request, self._timeout) as response:
            while chunk := response.read1(_CHUNK):
                yield chunk

    def log_lines(self, namespace: str, pod: str, container: str, *, follow: bool) -> Iterator[str]:
        request = _log(namespace, pod, container=container, follow=str(follow).lower())
        with self._open(request, _LONGEST_SILENCE if follow else self._timeout) as response:
            pending = b""
            while chunk := response.read1(_CHUNK):
                *lines, pending = (pending + chunk).split(b"\n")
                if len(pending) > _CHUNK:
                    lines, pending = [*lines, pending], b""
                yield from (line.decode(errors="replace") for line in lines)
            if pending:
                yield pending.decode(errors="replace")

    def watch(self, kind: Kind, namespace: str | None, selectors: _Query, version: str, seconds: int) -> Iterator[Tree]:
        """The events after `version`, for about `seconds`. A watch that outstays that in silence is Unreachable."""
        since: _Query = {"watch": 1, "allowWatchBookmarks": 1, "resourceVersion": version, "timeoutSeconds": seconds}
        request, pending = _listing(kind, namespace, {**selectors, **since}, "watch"), b""
        with self._open(request, seconds + _WATCH_GRACE) as response:
            for chunk in _until_cut_as_idle(response):
                *lines, pending = (pending + chunk).split(b"\n")
                for event in map(_api_object, filter(None, lines)):
                    if event.get("type") in ("ERROR", None):
                        raise refusal(request.action, dig(event, "object", "code") or 500, mapping(event, "object"))
                    yield event

    def _write(
        self, verb: str, method: str, kind: Kind, body: Tree, media: str = _JSON, part: str = "", dry_run: bool = False
    ) -> Tree:
        namespace, name = body["metadata"]["namespace"], text(body, "metadata", "name")
        body = {"apiVersion": kind.api_version, "kind": kind.kind} | body
        path = kind.path(namespace) if method == "POST" else kind.path(namespace, name, part)
        action = f"{verb} {kind.kind} {namespace}/{name}"
        # A misspelt `command` that is dropped in silence could make a Job succeed without doing its work.
        is_strict = kind in (JOB, CRON_JOB) and method != "PATCH"
        query = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict" * is_strict, "dryRun": "All" * dry_run}
        return self._call(_Request(action, path, query, method, body, media))

    def _call(self, request: _Request) -> Tree:
        with self._open(request, self._timeout) as response:
            if "kind" not in (result := _api_object(response.read())):
                url = self._connection.url
                raise Unreachable(f"cannot {request.action}: {url} is not a Kubernetes API; check the context")
            return result

    @contextmanager
    def _open(self, request: _Request, timeout: float) -> Iterator[urllib3.BaseHTTPResponse]:
        action, connection = request.action, self._connection
        try:
            response = self._insist(request, timeout)
            try:
                if response.status >= 300:
                    status = json_object(response.read())
                    raise refusal(action, response.status, status, may_be_starting=connection.outages.is_recent)
                yield response
            finally:
                response.close()  # Closes the socket only if the body was left unread.
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            # Whatever cut this connection may have cut the idle ones too, and each would cost a timeout of its own.
            connection.pool.clear()
            connection.outages.note()
            where = connection.url + (connection.proxy and f" through the proxy {connection.proxy}")
            remedy = "check the network and the kube context"
            raise Unreachable(f"cannot {action}: no answer from {where} ({cause_of(error)}); {remedy}") from None

    def _insist(self, request: _Request, timeout: float) -> urllib3.BaseHTTPResponse:
        """The first answer that sending the same again would not improve."""
        may_renew, patience = True, _PATIENCE * min(timeout, self._timeout) if self._patient else 0
        for attempts_left in reversed(range(_ATTEMPTS)):
            response = self._send(request, timeout)
            pause = _pause_asked(request.method, response)
            if attempts_left and response.status == 401 and may_renew and self._connection.renew():
                pause, may_renew = 0, False
            if not attempts_left or pause > patience:
                break
            response.drain_conn()
            time.sleep(pause)
            patience -= pause
        return response

    def _send(self, request: _Request, timeout: float) -> urllib3.BaseHTTPResponse:
        connection, (_, path, query, method, body, media) = self._connection, request
        headers = urllib3.HTTPHeaderDict(connection.impersonation)
        headers.update({"Accept": "application/json, */*", "User-Agent": f"jobledger/{__version__}"})
        if media:
            headers["Accept" if body is None else "Content-Type"] = media
        if authorization := connection.authorization():
            headers["Authorization"] = authorization
        return connection.pool.request(
            method,
            f"{connection.url}{path}?{urlencode({key: value for key, value in query.items() if value != ''})}",
            body=None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace"),
            headers=headers,
            timeout=urllib3.Timeout(connect=min(timeout, 10), read=timeout),
            retries=False,
            preload_content=False,
        )


def _listing(kind: Kind, namespace: str | None, query: _Query, verb: str = "list") -> _Request:
    return _Request(f"{verb} {kind.plural} in {namespace or 'all namespaces'}", kind.path(namespace), query)


def _log(namespace: str, pod: str, **query: str | int) -> _Request:
    return _Request(f"read the log of pod {namespace}/{pod}", POD.path(namespace, pod, "log"), query)


def _until_cut_as_idle(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    heard = time.monotonic()
    try:
        while chunk := response.read1(_CHUNK):
            heard = time.monotonic()
            yield chunk
    except urllib3.exceptions.ProtocolError:
        if time.monotonic() < heard + _IDLE_CUT_SECONDS:
            raise


def _pause_asked(method: str, response: urllib3.BaseHTTPResponse) -> float:
    """Infinite, unless the server says when to come back. After a 5xx, a write may have gone through."""
    seconds = response.headers.get("Retry-After", "")
    is_repeatable = response.status == 429 or (response.status >= 500 and method == "GET")
    return float(seconds) if is_repeatable and seconds.isdecimal() else math.inf


def _api_object(body: bytes) -> Tree:
    return json_object(body) or json_object(nesting.pruned(body))


def json_object(body: bytes) -> Tree:
    with suppress(ValueError, RecursionError):
        return mapping(json.loads(body))
    return {}
