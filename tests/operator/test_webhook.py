"""The webhook's port and its bundle, with no cluster."""

import json
import os
import socket
from base64 import b64decode, b64encode
from collections.abc import Iterator
from types import SimpleNamespace

import pytest

from jobledger.operator import listening
from jobledger.operator.admission import certificate, review, server
from jobledger.operator.admission.bundle import joining
from jobledger.operator.admission.pace import JOBS_AT_ONCE
from jobledger.operator.admission.server import LARGE_VALUES, MOST_BYTES, MOST_VALUES, count_values
from tests.core.test_admission import job
from tests.operator.server import eventually, listing, refusal
from tests.operator.webhook import Port, review_of, stored_policy

pytestmark = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="the webhook runs only on Linux")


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


@pytest.mark.parametrize("field", ["uid", "namespace"])
def test_so_is_one_with_a_name_that_no_api_server_sends(port, field):
    assert port.post(json.dumps({"request": review_of(job())["request"] | {field: "a" * 64}}).encode())[0] == 400


def test_it_decides_nothing_for_a_namespace_that_it_has_not_read(port, monkeypatch):
    monkeypatch.setattr(review, "_SYNC_SECONDS", 0)
    assert port.ask() == (503, b"jobledger has not yet read namespace shop; see the operator's log")
    port.sync(listing())
    assert [port.ask(namespace)[0] for namespace in ("shop", "other")] == [200, 503]


def test_without_the_crd_there_are_no_policies_until_it_comes(port):
    port.sync(refusal(404))
    assert "patch" in json.loads(port.ask()[1])["response"]
    port.answer = listing(stored_policy({"skip": True}))
    eventually(lambda: "patch" not in json.loads(port.ask()[1])["response"])


def test_a_replica_joins_the_living_and_drops_the_rest():
    gone, other, before, own = (certificate.issue(pod, "localhost") for pod in ("gone", "other", "own", "own"))
    spoilt = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    bundle = b64encode(gone.certificate + spoilt + other.certificate + before.certificate).decode()
    configuration = {"webhooks": [{"clientConfig": {}}, {"clientConfig": {"caBundle": bundle}}]}
    patch = joining(configuration, own, {"other", "own"})
    assert [b64decode(each["value"]) for each in patch] == [other.certificate + own.certificate] * 2


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"[" * 5000, 400),
        (b"[%s]" % (b"{}," * MOST_VALUES), 413),
        (json.dumps(review_of(job())).encode("utf-16"), 400),
        (json.dumps(review_of({"metadata": {"name": "a"}})).encode(), 400),
    ],
    ids=["too deep", "too many values", "UTF-16", "no spec"],
)
def test_a_body_that_is_too_costly_or_no_job_is_refused(port, body, code):
    port.sync(listing())
    assert port.post(body)[0] == code


def test_what_is_inside_a_string_is_no_value():
    assert count_values(json.dumps({"a": ['\\", [{' * 1000, "\\", 1]}).encode()) == 4


def test_a_body_that_stops_and_long_headers_are_refused(port):
    assert port.post(b"{", **{"Content-Length": "2"})[0] == 408
    assert port.post(b"", a="a" * 20_000, b="b" * 20_000)[0] == 431


def test_a_large_job_or_a_busy_namespace_holds_up_only_its_like(port):
    port.sync(listing())
    large = job(spec={"template": {"spec": {"containers": [{"name": "main", "args": ["a"] * LARGE_VALUES}]}}})
    with port.server.large.passing(), port.server.namespaces.passing(b"a"), port.server.namespaces.passing(b"a"):
        assert port.ask()[0] == 200
        assert port.ask(manifest=large) == (503, b"jobledger is busy with other large Jobs; try again")
        assert port.ask("a") == (503, b"jobledger is busy with other Jobs of this namespace; try again")
    assert port.ask(manifest=large)[0] == 200


def test_a_paced_answer_is_held_outside_its_namespaces_places(port, monkeypatch):
    def sleep(seconds):
        with port.server.namespaces.passing(b"shop"), port.server.namespaces.passing(b"shop"):
            pauses.append(seconds)

    pauses = []
    port.sync(listing())
    monkeypatch.setattr(server, "time", SimpleNamespace(monotonic=lambda: 100.0, sleep=sleep))
    assert {port.ask()[0] for _ in range(JOBS_AT_ONCE + 2)} == {200}
    assert pauses == pytest.approx([0] * JOBS_AT_ONCE + [0.1, 0.2], abs=1e-6)


def test_idle_connections_give_way_to_one_that_is_used(port, monkeypatch):
    monkeypatch.setattr(listening, "MOST_CONNECTIONS", 2)
    port.sync(listing())
    assert port.ask()[0] == 200
    used, address = port.connection.sock, ("localhost", port.number)
    with port.trust.wrap_socket(socket.create_connection(address, 60), server_hostname="localhost") as idle:
        assert port.ask()[0] == 200
        with socket.create_connection(address):
            assert idle.recv(1) == b""
    assert (port.ask()[0], port.connection.sock) == (200, used)


def test_only_the_pattern_of_an_outsize_rule_is_kept(port):
    port.sync(listing(stored_policy({"name": "migr*", "sidecars": [{}] * 10_000})))
    assert len(json.dumps(port.policies.of("shop"))) < 500
    assert b"rule 1 has more than 100 values" in port.ask()[1]
    assert b"patch" in port.ask(manifest=job("seed"))[1]
