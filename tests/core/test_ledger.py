"""A ledger's history, its memory of versions, and their bounds."""

from functools import reduce
from typing import Any

import pytest

from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.ledger import Ledger, Run, State, codec
from jobledger.core.ledger.outcome import outcome
from jobledger.core.models import updated
from tests.core.live_objects import at, exited, job, pod


def run(number: int, state: str = "completed", **fields: Any) -> Run:
    return Run(**{"uid": f"u{number}", "hash": f"h{number}", "created_at": at(number), "state": state} | fields)


def recorded(*runs: Run) -> Ledger:
    return reduce(Ledger.record, runs, Ledger())


def test_a_run_is_kept_once_and_in_the_order_of_creation() -> None:
    ledger = recorded(run(2, "running"), run(1, "failed"), run(2), run(1, "failed"))
    assert ledger.runs == (run(1, "failed"), run(2))
    assert ledger.record(run(2)) == ledger


def test_runs_of_the_same_second_keep_their_order() -> None:
    ledger = recorded(run(1, "running"), run(1, uid="next"), run(1, "failed"))
    assert [each.uid for each in ledger.runs] == ["u1", "next"]


VERSIONS = {
    "unfinished": ([run(1, "running")], {}),
    "failed": ([run(1, "failed")], {"h1": "failed"}),
    "no hash": ([run(1, hash="")], {}),
    "a rerun succeeds": ([run(1, "failed"), run(2, hash="h1")], {"h1": "completed"}),
    "a rerun fails": ([run(1), run(2, "failed", hash="h1")], {"h1": "completed"}),
    "a foreseen success was a failure": ([run(1), run(1, "failed", final=True)], {"h1": "failed"}),
    "a foreseen success goes on running": ([run(1), run(1, "running")], {}),
    "another success stands": ([run(1), run(2, hash="h1"), run(2, "failed", hash="h1")], {"h1": "completed"}),
}


@pytest.mark.parametrize(("runs", "expected"), VERSIONS.values(), ids=VERSIONS)
def test_versions(runs: list[Run], expected: dict[str, str]) -> None:
    assert recorded(*runs).versions == expected


@pytest.mark.thorough
def test_completed_hashes_outlast_the_history() -> None:
    ledger = recorded(*map(run, range(2010)))
    assert [each.uid for each in ledger.runs] == [f"u{number}" for number in range(1990, 2010)]
    assert list(ledger.versions) == [f"h{number}" for number in range(10, 2010)]


def test_a_ledger_that_was_filled_by_hand_is_cut_back_by_one_write() -> None:
    full = Ledger(runs=tuple(map(run, range(10_000))), versions={f"h{n}": State.COMPLETED for n in range(10_000)})
    ledger = full.record(run(10_000, "running"))
    assert [each.uid for each in ledger.runs] == [f"u{number}" for number in range(9981, 10_001)]
    assert list(ledger.versions) == [f"h{number}" for number in range(8000, 10_000)]
    assert ledger.forgotten_until == at(9980)


def test_a_forgotten_run_does_not_return() -> None:
    ledger = recorded(*map(run, range(30)))
    assert ledger.record(run(3, "failed")) == ledger


def test_an_unfinished_run_keeps_its_place_until_it_ends() -> None:
    ledger = recorded(run(0, "running"), *map(run, range(1, 30)))
    assert ledger.record(run(0)).versions["h0"] == "completed"


@pytest.mark.thorough
def test_the_worst_case_stays_under_half_a_mebibyte() -> None:
    quotes = '"' * 9000  # JSON doubles each.
    evicted = {"phase": "Failed", "reason": "Evicted", "message": quotes}
    pods = [Pod.parse(pod(exited(3, quotes), name=f"{n:063}", **evicted)) for n in range(12)]
    ledger = Ledger(versions={f"{number:064}": State.SUPERSEDED for number in range(2000)})
    for number in range(25):
        heavy = outcome(Job.parse(job("BackoffLimitExceeded", name=f"{number:063}")), pods)
        ledger = ledger.record(updated(heavy, created_at=at(number)))
    assert ledger.latest
    assert (ledger.latest.created_at, len(ledger.latest.log)) == (at(24), 2048)
    assert sum(len(value.encode()) for value in codec.data_of(ledger).values()) < 512 * 1024


def test_a_run_is_the_same_as_itself_and_no_other_whatever_it_lacks() -> None:
    notes = [run(1, uid=""), run(1, uid="", hash="other"), run(1, uid="", created_at=at(2))]
    runs = [*notes, run(1), run(1, uid="next"), run(1, uid="", ordinal=1), run(1, uid="", ordinal=2)]
    for each in runs:
        assert [other for other in runs if updated(each, state=State.FAILED).is_same(other)] == [each]
