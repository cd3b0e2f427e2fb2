from typing import Any

from jobledger.core.manifest.tree import Tree
from jobledger.operator.cache import Cache
from jobledger.operator.queue import Key, Queue
from tests.operator.server import SILENCE, Request, Server, eventually, listing


def named(name: str, **annotations: str) -> Tree:
    return {"metadata": {"namespace": "shop", "name": name, "uid": name, "annotations": annotations}}


def test_only_jobs_that_concern_us_are_queued() -> None:
    queue = Queue()
    cache = Cache("shop", queue)
    jobs = [named("stranger"), named("hook", **{"helm.sh/hook": "pre-upgrade"}), named("migrate"), named("last")]
    watches = [(200, [{"type": "ADDED", "object": job} for job in jobs])]

    def respond(request: Request) -> Any:
        if "watch" not in request.query:
            return listing(named("migrate")) if request.path.endswith("/managedjobs") else listing()
        if not (request.path.endswith("/jobs") and watches):
            return SILENCE
        eventually(lambda: len(queue) == 1)
        with queue.take():  # The resource, from the start-up.
            return watches.pop()

    cache.start(Server(respond).client(), 36_000)
    eventually(lambda: cache.jobs(Key("shop", "jobledger.last")))
    assert len(queue) == 2
    with queue.take() as first, queue.take() as second:
        assert [first.stem, second.stem] == ["hook", "migrate"]
