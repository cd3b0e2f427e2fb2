import threading
from collections.abc import Iterator
from typing import Any

import pytest

from jobledger.core.manifest.tree import Tree
from jobledger.kube import client, kinds, reflector
from jobledger.kube.reflector import Reflector
from tests.operator.server import HANG_UP, SILENCE, Request, Server, eventually, listing, refusal


def thing(name: str, version: int = 1) -> Tree:
    return {"metadata": {"name": name, "resourceVersion": str(version)}}


def events(*each: tuple[str, Tree]) -> tuple[int, list[Tree]]:
    return 200, [{"type": kind, "object": found} for kind, found in each]


class Script:
    """Runs a reflector through some answers, and parks it before the watch after the last."""

    def __init__(self, *answers: Any, seconds: int = 600, kind: kinds.Kind = kinds.JOB) -> None:
        self._answers, self._is_over, self.told = list(answers), False, list[str]()
        server = Server(lambda _: self._answers.pop(0))
        Reflector(server.client(), kind, "shop", {"labelSelector": "ours"}, self, seconds).start()
        eventually(lambda: self._is_over)
        self.requests = server.requests
        self.asked = [_sort_of(request) for request in server.requests]

    def replace(self, objects: Iterator[Tree]) -> None:
        self.told.append("all: " + " ".join(each["metadata"]["name"] for each in objects))

    def put(self, tree: Tree) -> None:
        self.told.append(f"put {tree['metadata']['name']}")

    def remove(self, tree: Tree) -> None:
        self.told.append(f"remove {tree['metadata']['name']}")

    def tidy(self) -> None:
        if not self._answers:
            self._is_over = True
            threading.Event().wait()


def _sort_of(request: Request) -> str:
    assert request.query["labelSelector"] == "ours"
    if "watch" in request.query:
        return f"watch {request.query.get('resourceVersion', 'anew')}"
    return f"list {request.query.get('continue', '')}".strip()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(reflector, "_SHORTEST_PAUSE", 0.01)


def test_it_lists_by_pages_and_then_watches_from_where_it_got_to() -> None:
    script = Script(
        listing(thing("a"), more="next"),
        listing(thing("b")),
        events(("ADDED", thing("c", 11)), ("MODIFIED", thing("a", 12)), ("DELETED", thing("b", 13))),
        events(("BOOKMARK", thing("", 20))),
        events(),
    )
    assert script.told == ["all: a b", "put c", "put a", "remove b"]
    assert script.asked == ["list", "list next", "watch 10", "watch 13", "watch 20"]


@pytest.mark.parametrize(
    "answer",
    [events(("ERROR", {"code": 410})), refusal(410), events(("ERROR", {"code": 504})), events(("ADDED", {}))],
    ids=["expired in the stream", "expired at once", "version from the future", "the sink fails"],
)
def test_it_lists_again_when_it_cannot_go_on(answer: Any) -> None:
    script = Script(listing(thing("a")), answer, listing(thing("b"), version="30"), events())
    assert (script.asked, script.told) == (["list", "watch 10", "list", "watch 30"], ["all: a", "all: b"])


def test_an_expired_watch_of_events_costs_a_list_only_if_one_from_no_version_is_refused() -> None:
    answers = [
        listing(),
        refusal(410),
        events(("ADDED", thing("a", 3))),
        refusal(410),
        refusal(500),
        listing(),
        events(),
    ]
    script = Script(*answers, kind=kinds.EVENT)
    assert script.asked == ["list", "watch 10", "watch anew", "watch 3", "watch anew", "list", "watch 10"]
    assert script.told == ["all: ", "put a", "all: "]


@pytest.mark.parametrize(("kind", "least", "most"), [(kinds.JOB, 30, 40), (kinds.EVENT, 1800, 2400)])
def test_a_watch_of_events_is_seldom_renewed(kind: kinds.Kind, least: int, most: int) -> None:
    _, watch = Script(listing(), events(), seconds=40, kind=kind).requests
    assert least <= int(watch.query["timeoutSeconds"]) <= most


@pytest.mark.parametrize("answer", [refusal(429), refusal(500), refusal(403), HANG_UP], ids=str)
def test_other_failures_cost_no_list(answer: Any) -> None:
    assert Script(listing(), answer, events()).asked == ["list", "watch 10", "watch 10"]


def test_a_silent_watch_is_given_up(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(client, "_WATCH_GRACE", 0)
    assert Script(listing(), SILENCE, events(), seconds=1).asked == ["list", "watch 10", "watch 10"]


def test_a_list_that_expires_between_pages_starts_over() -> None:
    script = Script(listing(thing("a"), more="next"), refusal(410), listing(thing("b"), version="30"), events())
    assert (script.asked, script.told) == (["list", "list next", "list", "watch 30"], ["all: b"])


@pytest.mark.parametrize("answer", [refusal(500), events()], ids=["fail", "end"])
def test_watches_that_are_over_at_once_are_repeated_ever_more_slowly(answer: Any) -> None:
    *_, before, last = Script(listing(), *[answer] * 7).requests
    assert last.at - before.at >= 0.01 * 2**5 / 2
