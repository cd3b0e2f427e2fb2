"""The client and the ledger's writer, over HTTP."""

import json
from functools import partial
from typing import Any

import pytest

from jobledger.core.excerpts import tail
from jobledger.core.ledger import Ledger
from jobledger.core.ledger_format import UnusableLedger
from jobledger.core.runs import Run, State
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
    assert {each.authorization for each in server.requests} == {"Bearer letmein"}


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
