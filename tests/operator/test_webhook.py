"""The webhook's port and its bundle, with no cluster."""

import json
import os
import socket
import ssl
from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import partial
from http.client import HTTPSConnection

import pytest

from jobledger.core.manifest.tree import Tree
from jobledger.operator.admission import certificate, review
from jobledger.operator.admission.bundle import joining
from jobledger.operator.admission.policies import Policies
from jobledger.operator.admission.server import MOST_BYTES, HttpsServer
from jobledger.operator.cache import Cache
from jobledger.operator.queue import Queue
from tests.core.test_admission import job, policy
from tests.operator.server import SILENCE, Server, eventually, listing, refusal

pytestmark = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="the webhook runs only on Linux")


class Port:
    def __init__(self) -> None:
        identity = certificate.issue("pod", "localhost")
        self.trust = ssl.create_default_context(cadata=identity.certificate.decode())
        self.cache, self.policies = Cache("shop", Queue()), Policies("shop", lambda _: None)
        scopes = {"shop": review.Scope(self.cache, self.policies)}
        self.server = HttpsServer(0, identity.context, partial(review.answer, scopes))
        self.number = self.server.socket.getsockname()[1]
        self.connection = HTTPSConnection("localhost", self.number, context=self.trust, timeout=5)
        self.server.start()

    def sync(self, answer: tuple[int, Tree]) -> None:
        self.answer, self.cache.is_synced = answer, True
        self.policies.start(Server(lambda r: SILENCE if "watch" in r.query else self.answer).client(), 600)
        eventually(lambda: self.policies.is_synced)

    def post(self, body: bytes, **headers: str) -> tuple[int, bytes]:
        self.connection.request("POST", "/jobs", body, headers)
        response = self.connection.getresponse()
        return response.status, response.read()

    def ask(self, namespace: str = "shop") -> tuple[int, bytes]:
        request = {"uid": "1", "operation": "CREATE", "namespace": namespace, "object": job()}
        return self.post(json.dumps({"request": request}).encode())


@pytest.fixture
def port() -> Iterator[Port]:
    port = Port()
    yield port
    port.connection.close()
    port.server.shutdown()
    port.server.server_close()


def test_a_connection_is_kept_until_the_end_and_a_stalled_handshake_holds_up_no_other(port):
    port.sync(listing())
    with socket.create_connection(("localhost", port.number)):
        assert port.ask()[0] == 200
    first = port.connection.sock
    assert json.loads(port.ask()[1])["response"]["patchType"] == "JSONPatch"
    assert port.connection.sock is first is not None
    port.server.keeps_alive = False
    assert (port.ask()[0], port.connection.sock) == (200, None)


@pytest.mark.parametrize(
    ("body", "length", "code"),
    [(b"{", "1", 400), (b"[]", "2", 400), (b"", "-1", 411), (b"", str(MOST_BYTES + 1), 413), (b"", "9" * 5000, 413)],
    ids=["no JSON", "no review", "no length", "too long", "far too long"],
)
def test_a_bad_request_is_refused(port, body, length, code):
    assert port.post(body, **{"Content-Length": length})[0] == code


def test_it_decides_nothing_for_a_namespace_that_it_has_not_read(port, monkeypatch):
    monkeypatch.setattr(review, "_SYNC_SECONDS", 0)
    assert port.ask() == (503, b"jobledger has not yet read namespace shop; see the operator's log")
    port.sync(listing())
    assert [port.ask(namespace)[0] for namespace in ("shop", "other")] == [200, 503]


def test_without_the_crd_there_are_no_policies_until_it_comes(port):
    port.sync(refusal(404))
    assert "patch" in json.loads(port.ask()[1])["response"]
    port.answer = listing(policy({"skip": True}) | {"metadata": {"namespace": "shop", "name": "all", "uid": "1"}})
    eventually(lambda: "patch" not in json.loads(port.ask()[1])["response"])


def test_a_replica_joins_the_living_and_drops_the_rest():
    gone, other, before, own = (certificate.issue(pod, "localhost") for pod in ("gone", "other", "own", "own"))
    spoilt = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    bundle = b64encode(gone.certificate + spoilt + other.certificate + before.certificate).decode()
    configuration = {"webhooks": [{"clientConfig": {}}, {"clientConfig": {"caBundle": bundle}}]}
    patch = joining(configuration, own, {"other", "own"})
    assert [b64decode(each["value"]) for each in patch] == [other.certificate + own.certificate] * 2
