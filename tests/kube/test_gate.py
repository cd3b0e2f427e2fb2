"""The gate's waiting, over HTTP."""

from typing import Any

from jobledger.core import keys
from jobledger.core.ledger import Ledger, State, codec
from jobledger.kube.client import Client
from jobledger_hooks.gate import await_version
from tests.kube.server import Server, listing, refusal

NO_CHANGE = (listing(), (200, b""))


def stored(**versions: State) -> tuple[int, Any]:
    metadata = {"name": "jobledger.migrate", "labels": {keys.LEDGER: "true"}}
    data = codec.data_of(Ledger(owner="uid", versions=versions))
    return 200, {"kind": "ConfigMap", "metadata": metadata, "data": data}


def test_it_gives_up_on_a_version_that_the_operator_never_saw(server: Server, client: Client) -> None:
    server.answers = [stored(newer=State.COMPLETED), *NO_CHANGE] * 2
    found = await_version(client, "migrate", "older", patience=0.5)
    assert found == ("fail", "unknown after 0.5 s: the operator has not enqueued it yet")


def test_it_outwaits_a_late_role_and_a_long_run(server: Server, client: Client) -> None:
    server.answers = [refusal(403, "forbidden"), stored(new=State.PENDING), *NO_CHANGE, stored(new=State.COMPLETED)]
    assert await_version(client, "migrate", "new", patience=0.5).answer == "open"
