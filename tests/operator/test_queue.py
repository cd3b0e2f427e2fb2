import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from jobledger.operator.queue import BURST, Key, Queue
from tests.operator.server import eventually

A, B, C = (Key("shop", f"jobledger.{stem}") for stem in "abc")
OTHER = Key("bank", "jobledger.a")


def taking(queue: Queue) -> Future[Key]:
    """A worker that takes one key."""
    taken = Future[Key]()

    def work() -> None:
        with queue.take() as key:
            pass
        taken.set_result(key)

    threading.Thread(target=work, daemon=True).start()
    return taken


def take(queue: Queue, count: int) -> list[Key]:
    return [taking(queue).result(60) for _ in range(count)]


def test_a_key_is_queued_once_and_keeps_its_place() -> None:
    queue = Queue()
    for key in (A, B, A):
        queue.add(key)
    assert (take(queue, 2), len(queue)) == ([A, B], 0)


def test_a_key_that_is_added_while_in_work_comes_again_but_only_afterwards() -> None:
    queue = Queue()
    queue.add(A)
    with queue.take():
        for key in (A, A, B):
            queue.add(key)
        assert take(queue, 1) == [B]
    assert (take(queue, 1), len(queue)) == ([A], 0)


def test_a_change_overtakes_the_backlog_and_is_never_put_back_in_it() -> None:
    queue = Queue()
    for key, urgent in ((A, False), (B, False), (C, False), (C, True), (C, False)):
        queue.add(key, urgent=urgent)
    assert (take(queue, 3), len(queue)) == ([A, C, B], 0)


def test_a_stream_of_changes_does_not_starve_the_backlog() -> None:
    queue, taken = Queue(), list[Key]()
    for key in (A, B):
        queue.add(key, urgent=False)
    for _ in range(5):
        queue.add(C)
        taken += take(queue, 1)
    assert taken == [A, C, B, C, C]


def test_namespaces_take_turns() -> None:
    queue = Queue()
    for key in (A, B, C, OTHER):
        queue.add(key)
    assert take(queue, 4) == [A, OTHER, B, C]


def test_past_the_limit_only_a_namespace_with_no_worker_gets_one() -> None:
    queue = Queue(limit=2)
    for key in (A, B, C):
        queue.add(key)
    with queue.take(), queue.take():
        queue.add(OTHER)
        assert take(queue, 1) == [OTHER]
    assert take(queue, 1) == [C]


def test_a_second_worker_lets_another_namespaces_only_one_pass(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("jobledger.operator.queue._RIGHT_OF_WAY_SECONDS", 600)
    queue = Queue()
    for key in (A, B):
        queue.add(key)
    with queue.take(), queue.take(), ThreadPoolExecutor() as pool:
        queue.add(OTHER)
        with queue.take():
            first, second, other = (pool.submit(queue.let_others_pass, key) for key in (A, B, OTHER))
            first.result(60), other.result(60)
            with pytest.raises(TimeoutError):
                second.result(0.05)
        second.result(60)


@pytest.mark.parametrize(
    ("waiting", "others_waiting", "now", "pause"),
    [(BURST, 0, 0.75, 0.25), (BURST, 0, 0.6, 0), (BURST, 0, 1, 0), (BURST - 1, 0, 0.75, 0), (BURST, BURST, 0.75, 0)],
    ids=["a burst", "the other's pass is brisk", "its line has stood still", "no burst", "two bursts"],
)
def test_in_a_burst_even_the_first_worker_lets_others_pass(monkeypatch, waiting, others_waiting, now, pause):
    monkeypatch.setattr("jobledger.operator.queue.time", clock := SimpleNamespace(monotonic=lambda: 0))
    queue = Queue()
    for namespace, count in (("shop", waiting), ("bank", others_waiting)):
        for number in range(count + 1):
            queue.add(Key(namespace, f"jobledger.{number}"))
    with queue.take() as first:
        clock.monotonic = lambda: 0.5
        with queue.take() as other:
            clock.monotonic = lambda: now
            assert [queue._others_right_of_way(key) for key in (first, other)] == [pause, 0]


def test_a_pass_that_hangs_loses_its_right_of_way(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("jobledger.operator.queue._RIGHT_OF_WAY_SECONDS", 0.05)
    queue = Queue()
    for key in (A, B, OTHER):
        queue.add(key)
    with ThreadPoolExecutor() as pool, queue.take(), queue.take(), queue.take():
        assert pool.submit(queue.let_others_pass, B).result(60) is None


def test_the_backlog_has_one_worker_and_passes_on_what_needs_work() -> None:
    queue = Queue()
    for key in (A, B):
        queue.add(key, urgent=False)
    with queue.take():
        queue.add(C)
        assert take(queue, 1) == [C]
        assert queue.promote(A)
    with queue.take() as first, queue.take() as second:
        assert [(key, queue.promote(key)) for key in (first, second)] == [(B, True), (A, False)]


def test_only_the_earliest_timer_of_a_key_counts() -> None:
    queue, began = Queue(), time.monotonic()
    for key, seconds in ((A, 3600), (A, 0.05), (A, 7200), (B, 0.1)):
        queue.add_after(key, seconds)
    assert take(queue, 2) == [A, B]
    assert time.monotonic() - began >= 0.1


def test_a_timer_fires_while_the_worker_that_waited_for_it_is_stuck() -> None:
    queue, seen, over = Queue(), list[Key](), threading.Event()

    def work() -> None:
        with queue.take() as key:
            seen.append(key)
            over.wait()

    queue.add_after(A, 0.1)
    queue.add_after(B, 0.2)
    for _ in range(2):
        threading.Thread(target=work, daemon=True).start()
    eventually(lambda: set(seen) == {A, B})
    over.set()


def test_under_contention_no_key_has_two_workers_and_no_addition_is_lost() -> None:
    queue, wanted, done, holders, clashes = Queue(), Counter[Key](), Counter[Key](), Counter[Key](), list[Key]()

    def work() -> None:
        while True:
            with queue.take() as key:
                holders[key] += 1
                seen = wanted[key]
                time.sleep(0)  # Lets the others in.
                clashes.extend([key] * (holders[key] - 1))
                done[key] = seen
                holders[key] -= 1

    for _ in range(6):
        threading.Thread(target=work, daemon=True).start()
    for key in (A, B, C) * 300:
        wanted[key] += 1
        queue.add(key)
        time.sleep(0)
    eventually(lambda: not len(queue))
    assert (done, clashes) == (wanted, [])
