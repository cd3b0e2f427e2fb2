import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from jobledger.kube import kinds
from jobledger.kube.errors import Unreachable
from tests.operator.server import HANG_UP, Request, Server


def test_one_dead_connection_discredits_the_idle_ones() -> None:
    together = threading.Barrier(3)

    def respond(_: Request) -> Any:
        together.wait(60)
        return 200, {"kind": "Job"}

    server = Server(respond)
    client = server.client()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: client.get(kinds.JOB, "shop", name), "abc"))
    # As when a gateway has forgotten them: each looks open until it is used.
    dead = {request.port for request in server.requests}
    server.respond = lambda request: HANG_UP if request.port in dead else (200, {"kind": "Job"})

    with pytest.raises(Unreachable):
        client.get(kinds.JOB, "shop", "a")
    assert client.get(kinds.JOB, "shop", "a")
