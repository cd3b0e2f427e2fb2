"""The client and the ledger's writer, over HTTP."""

import json
import time
from functools import partial
from typing import Any

import pytest

from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.ledger.codec import UnusableLedger
from jobledger.core.text.excerpts import tail
from jobledger.kube import ledgers
from jobledger.kube.client import Client
from jobledger.kube.connection import connect
from jobledger.kube.errors import Conflict, Refused, Unreachable
from jobledger.kube.kinds import JOB, POD
from tests.core.live_objects import config_map
from tests.kube.server import HANG_UP, SILENCE, Server, listing, refusal

MINE, THEIRS = Run(uid="mine", state=State.FAILED), Run(uid="theirs", state=State.COMPLETED)
NO_API = "URL is not a Kubernetes API; check the context"


def test_a_listing_follows_every_page(server: Server, client: Client) -> None:
    server.answers = [listing(1, 2, more="a/b="), listing(more="c"), listing(3)]
    assert list(client.list(JOB, "shop", "app=x")) == [1, 2, 3]
    first = "GET /apis/batch/v1/namespaces/shop/jobs?labelSelector=app%3Dx&limit=500"
    assert [each.line for each in server.requests] == [first, f"{first}&continue=a%2Fb%3D", f"{first}&continue=c"]


def test_a_missing_object_is_none_and_a_name_stays_one_segment(server: Server, client: Client) -> None:
    server.answers = [refusal(404, "not found")]
    assert client.get(POD, "shop", "../x") is None
    assert server.requests[0].line.startswith("GET /api/v1/namespaces/shop/pods/..%2Fx")


FAILURES = {
    "logged out": (refusal(401, "Unauthorized"), Refused, "Unauthorized; log in again"),
    "forbidden": (refusal(403, "no\n\x1b[2J"), Refused, "no \\x1b[2J; ask for that permission"),
    "conflict": (refusal(409, "changed"), Conflict, "changed"),
    "a proxy's error page": ((502, b"<html>"), Refused, "HTTP 502"),
    "redirect": ((302, b""), Refused, "HTTP 302"),
    "a web site": ((200, b"<html>\xff"), Unreachable, NO_API),
    "another JSON service": ((200, {"status": "ok"}), Unreachable, NO_API),
    "hang-up": (
        HANG_UP,
        Unreachable,
        "no answer from URL (the connection broke); check the network and the kube context",
    ),
}


@pytest.mark.parametrize(("answer", "kind", "message"), FAILURES.values(), ids=FAILURES)
def test_failures(server: Server, client: Client, answer: Any, kind: type[Exception], message: str) -> None:
    server.answers = [answer]
    with pytest.raises(kind) as caught:
        list(client.list(POD, None))
    assert str(caught.value).replace(server.url, "URL") == f"cannot list pods in all namespaces: {message}"
    assert len(server.requests) == 1


def pause(code: int, seconds: object) -> tuple[Any, ...]:
    return *refusal(code, "busy"), ("Retry-After", str(seconds))


@pytest.fixture
def pauses(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    monkeypatch.setattr(time, "sleep", (taken := []).append)
    return taken


def read(client: Client) -> object:
    return client.get(POD, "shop", "a")


def write(client: Client) -> object:
    return client.create(POD, {"metadata": {"namespace": "shop", "name": "a"}})


def watch(client: Client) -> object:
    return list(client.watch(POD, "shop", {}, "1", 300))


def test_a_watch_that_is_cut_is_an_outage_unless_it_was_long_idle(server: Server, client: Client, monkeypatch) -> None:
    server.answers = [(200, b"", ("Transfer-Encoding", "chunked"))] * 2
    with pytest.raises(Unreachable):
        watch(client)
    monkeypatch.setattr("jobledger.kube.client._IDLE_CUT_SECONDS", 0)
    assert watch(client) == []


@pytest.mark.parametrize(("verb", "code"), [(read, 429), (write, 429), (watch, 429), (read, 503)])
def test_a_pause_is_waited_out(server: Server, client: Client, pauses: list[float], verb: Any, code: int) -> None:
    server.answers = [pause(code, 2), pause(code, 32), (200, {"kind": "Pod"} if verb is not watch else b"")]
    verb(client)
    assert (pauses, server.requests) == ([2, 32], [server.requests[0]] * 3)


FINAL = {
    "a write that may have landed": (write, [pause(504, 1)]),
    "a write with no answer": (write, [pause(429, 1), HANG_UP]),
    "no time given": (read, [refusal(429, "busy")]),
    "a date": (read, [pause(429, "Fri, 31 Dec 2999 23:59:59 GMT")]),
    "more than a minute in all": (watch, [pause(429, 32), pause(429, 32)]),
}


@pytest.mark.parametrize(("verb", "answers"), FINAL.values(), ids=FINAL)
def test_what_is_not_sent_again(
    server: Server, client: Client, pauses: list[float], verb: Any, answers: list[Any]
) -> None:
    server.answers = [*answers, listing()]
    with pytest.raises((Refused, Unreachable)):
        verb(client)
    assert (len(server.requests), len(pauses)) == (len(answers), len(answers) - 1)


def test_a_client_may_decline_to_pause(server: Server) -> None:
    server.answers = [pause(429, 1), listing()]
    with pytest.raises(Refused, match="busy"):
        read(Client(connect(str(server.kubeconfig)), patient=False))


def test_a_silent_server_times_out(server: Server) -> None:
    server.answers = [SILENCE]
    with pytest.raises(Unreachable, match=r"\(timed out\)"):
        Client(connect(str(server.kubeconfig)), timeout=0.2).get(POD, "shop", "a")


def found(ledger: Ledger, **data: str) -> tuple[int, Any]:
    return 200, {"kind": "ConfigMap"} | config_map(ledger, **data)


def record_mine(client: Client) -> None:
    ledgers.update(client, "shop", "jobledger.migrate", partial(Ledger.record, run=MINE))


def test_the_loser_of_a_race_builds_on_the_winner(server: Server, client: Client) -> None:
    theirs = found(Ledger().record(THEIRS), note="kept")
    server.answers = [refusal(404, "not found"), refusal(409, "exists"), theirs, theirs]
    record_mine(client)
    assert [each.line.split()[0] for each in server.requests] == ["GET", "PATCH", "GET", "PUT"]
    data = server.requests[-1].body["data"]
    assert ([run["uid"] for run in json.loads(data["runs.json"])], data["note"]) == (["theirs", "mine"], "kept")


def test_nothing_new_is_not_written(server: Server, client: Client) -> None:
    server.answers = [found(Ledger().record(MINE))]
    record_mine(client)
    assert len(server.requests) == 1


def test_a_newer_ledger_is_not_written(server: Server, client: Client) -> None:
    server.answers = [found(Ledger(), format="2")]
    with pytest.raises(UnusableLedger):
        record_mine(client)
    assert len(server.requests) == 1


def test_a_huge_binary_log_is_held_only_in_small_pieces(server: Server, client: Client) -> None:
    log = bytes(range(11, 256)) * 20_000 + b"\nthe end\n"
    server.answers += [(200, log), (200, log)]
    end = client.log_tail("shop", "a", "main", previous=False, lines=40, timeout=20)
    assert (len(end), tail(end)) == (64 << 10, "the end")
    *pieces, last = client.log_lines("shop", "a", "main", follow=False)
    assert (sum(map(len, pieces)), last) == (245 * 20_000, "the end")
    assert max(map(len, pieces)) <= 128 << 10
