import threading
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from jobledger.core.manifest.tree import Tree
from jobledger.kube import election
from jobledger.kube.election import Election
from tests.operator.server import HANG_UP, SILENCE, Request, Server, eventually, refusal


class Lease:
    """One Lease, written by compare-and-swap. Each candidate reaches it through a server of its own."""

    def __init__(self) -> None:
        self.stored: Tree | None = None
        self._version, self._lock = 1, threading.Lock()

    def respond(self, request: Request) -> Any:
        with self._lock:
            if request.method != "GET":
                if request.body["metadata"]["resourceVersion"] != str(self._version):
                    return refusal(409)
                self._version += 1
                self.stored = request.body | {
                    "metadata": request.body["metadata"] | {"resourceVersion": str(self._version)}
                }
            return (200, self.stored) if self.stored else refusal(404)

    @property
    def holder(self) -> str:
        return self.stored["spec"]["holderIdentity"]


class Candidate:
    def __init__(self, lease: Lease, name: str, timeout: float = 60) -> None:
        self.server, self.leading, self._stopping = Server(lease.respond), threading.Event(), threading.Event()
        run = Election(self.server.client(timeout), "shop", "jobledger", name).run
        self._thread = threading.Thread(target=run, args=(self.leading, self._stopping), daemon=True)
        self._thread.start()

    def tries(self, count: int) -> None:
        goal = len(self.server.requests) + count
        eventually(lambda: len(self.server.requests) >= goal)

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()


Nominate = Callable[..., Candidate]


@pytest.fixture
def lease() -> Lease:
    return Lease()


@pytest.fixture
def nominate(lease: Lease, monkeypatch: pytest.MonkeyPatch) -> Iterator[Nominate]:
    """No term ends, unless a test shortens it."""
    for name, seconds in (("_PERIOD", 0.01), ("TERM", 3600), ("_STEP_DOWN_AFTER", 3600)):
        monkeypatch.setattr(election, name, seconds)
    candidates: list[Candidate] = []
    yield lambda *given: candidates.append(Candidate(lease, *given)) or candidates[-1]
    for candidate in candidates:
        candidate.stop()


def test_one_of_several_leads_and_hands_over_when_it_stops(lease: Lease, nominate: Nominate) -> None:
    candidates = {name: nominate(name) for name in "abc"}
    for transitions in range(3):
        eventually(lambda: any(each.leading.is_set() for each in candidates.values()))
        for each in candidates.values():
            each.tries(4)
        assert [name for name, each in candidates.items() if each.leading.is_set()] == [lease.holder]
        assert lease.stored["spec"]["leaseTransitions"] == transitions
        candidates.pop(lease.holder).stop()


def test_a_dead_leader_is_succeeded_after_a_term_whatever_its_clock_said(
    lease: Lease, nominate: Nominate, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(election, "TERM", 0.3)
    metadata = {"namespace": "shop", "name": "jobledger", "resourceVersion": "1"}
    lease.stored = {"kind": "Lease", "metadata": metadata, "spec": {"holderIdentity": "dead", "renewTime": "2999"}}
    successor = nominate("b")
    eventually(successor.leading.is_set)
    first, *rest = successor.server.requests
    assert next(each for each in rest if each.method == "PUT").at - first.at >= 0.3


def test_a_restarted_container_takes_its_own_lease_back_at_once(lease: Lease, nominate: Nominate) -> None:
    before = nominate("a")
    eventually(before.leading.is_set)
    before.server.respond = lambda _: HANG_UP
    eventually(nominate("a").leading.is_set)


@pytest.mark.parametrize("answer", [SILENCE, refusal(503)], ids=str)
def test_a_leader_that_is_cut_off_holds_on_for_a_while_then_steps_down_and_comes_back(
    lease: Lease, nominate: Nominate, monkeypatch: pytest.MonkeyPatch, answer: Any
) -> None:
    leader = nominate("a", 0.3)
    eventually(leader.leading.is_set)
    leader.server.respond = lambda _: answer
    leader.tries(3)
    assert leader.leading.is_set()
    monkeypatch.setattr(election, "_STEP_DOWN_AFTER", 0)
    eventually(lambda: not leader.leading.is_set())
    monkeypatch.setattr(election, "_STEP_DOWN_AFTER", 3600)
    leader.server.respond = lease.respond
    eventually(leader.leading.is_set)


def test_the_lease_is_handed_over_though_the_last_renewal_went_unanswered(lease: Lease, nominate: Nominate) -> None:
    leader = nominate("a")
    eventually(leader.leading.is_set)
    leader.server.respond = lambda request: (lease.respond(request), HANG_UP)[request.method == "PUT"]
    leader.tries(4)
    leader.stop()
    assert not lease.holder
