"""Whatever happens, and whenever, a template is launched at most once, and only its own job's success counts."""

import itertools
import signal
import threading
from collections.abc import Callable, Iterator

import pytest
import urllib3

from jobledger.core.ansible import record
from jobledger.core.ansible.progress import Progress
from tests.awx import faults
from tests.awx.api import TOKEN, Api
from tests.awx.faults import LAUNCH
from tests.awx.rig import NOT_LAUNCHED, SUCCESS, UNKNOWN, Clock, Record, Rig, verdict
from tests.awx.server import Server, serving
from tests.operator import server as kube
from tests.render.support import table

MARKED = {"asks": ("variables",)}
FAILED = ("failed", "AwxJobFailed")


class Killed(BaseException):
    pass


def kill() -> None:
    raise Killed


def with_a_successor(rig: Rig, **fields: str) -> Progress:
    try:
        return rig.run(**fields)
    except Killed:
        return rig.run(**fields)


@pytest.fixture
def at_every_moment(rig: Rig, monkeypatch: pytest.MonkeyPatch) -> Callable[[Callable[[], object]], Iterator[None]]:
    """Yields a fresh world for each request to either server. `event` will happen once that one has been served."""
    send, due = urllib3.PoolManager.urlopen, []

    def urlopen(*arguments, **keywords):
        response = send(*arguments, **keywords)
        if due and (event := due.pop()):
            event()
        return response

    def worlds(event: Callable[[], object]) -> Iterator[None]:
        for count in itertools.count():
            rig.awx.api, rig.record, rig.clock = Api(), Record(), Clock()
            due[:] = [event, *[None] * count]
            yield
            if due:
                assert count > 10
                return

    monkeypatch.setattr(urllib3.PoolManager, "urlopen", urlopen)
    return worlds


@table(
    "template, outcomes",
    {
        "with a marker": (MARKED, {(SUCCESS, 1), (UNKNOWN, 0)}),
        "without one": ({}, {(SUCCESS, 1), (UNKNOWN, 0), (UNKNOWN, 1)}),
        "sliced and failing": (MARKED | {"slices": 2, "course": ("failed",)}, {(FAILED, 1), (UNKNOWN, 0)}),
    },
)
def test_killed_at_every_moment(rig, awx, at_every_moment, template, outcomes):
    seen = set()
    for _ in at_every_moment(kill):
        added = awx.api.add("Deploy", **{"course": ("running", "successful")} | template)
        awx.api.start(added).finish()
        seen.add((verdict(with_a_successor(rig)), rig.launches - 1))
    assert seen == outcomes


def test_killed_at_every_moment_of_two_templates(rig, awx, at_every_moment):
    both, seen = {"job_template_name": "Deploy", "workflow_template_name": "Release"}, set()
    for _ in at_every_moment(kill):
        awx.api.add("Deploy", **MARKED)
        awx.api.add("Release", workflow=True, **MARKED)
        seen.add((verdict(with_a_successor(rig, **both)), *(job.template.name for job in awx.api.launches())))
    assert seen == {(UNKNOWN,), (UNKNOWN, "Deploy"), (SUCCESS, "Deploy", "Release")}


def test_a_second_pod_at_every_moment(rig, awx, at_every_moment):
    seen = set()
    for _ in at_every_moment(rig.run):
        awx.api.add("Deploy", **MARKED)
        seen.add((verdict(rig.run()), rig.launches))
    assert seen == {(SUCCESS, 1), (UNKNOWN, 1)}


def test_cancelled_at_every_moment(rig, awx, at_every_moment):
    """The operator deletes a runner that has stored nothing by the time it is cancelled, so that one must not post."""
    seen, stored = set(), []
    for _ in at_every_moment(lambda: (stored.append(bool(rig.record.data)), rig.record.cancel())):
        awx.api.add("Deploy", course=("running",) * 3 + ("successful",))
        status = rig.run().result.status
        assert not any(job.active for job in awx.api.jobs)
        seen.add((stored[-1], status, rig.launches))
    assert seen == {(False, "canceled", 0), (True, "canceled", 1), (True, "successful", 1)}


def test_its_record_emptied_at_every_moment(rig, awx, at_every_moment):
    for _ in at_every_moment(lambda: rig.record.write({})):
        awx.api.add("Deploy", course=("running", "successful"))
        done = rig.run()
        assert (verdict(done), rig.launches) == (SUCCESS, 1)


@pytest.mark.parametrize("damage", ["", "{", '[{"run": 1}]'])
def test_a_damaged_record_is_not_taken_for_an_empty_one(rig, awx, damage):
    awx.api.add("Deploy")
    rig.record.write({record.AWX: damage})
    assert (verdict(rig.run()), rig.launches) == (UNKNOWN, 0)
    assert (verdict(rig.run(name="a-rerun")), rig.launches) == (SUCCESS, 1)


@table(
    "fault",
    {
        "a lost answer": lambda write: write() and kube.HANG_UP,
        "a lost request": lambda write: kube.HANG_UP,
        "a conflict": lambda write: kube.refusal(409),
        "a late Role": lambda write: kube.refusal(403),
    },
)
def test_every_write_to_the_record_may_go_wrong(rig, awx, fault):
    awx.api.add("Deploy", course=("running", "successful"))
    rig.record.faults = [fault, fault, lambda write: write()] * 5
    assert (verdict(rig.run()), rig.launches) == (SUCCESS, 1)


@table(
    "fault, outcome, launches",
    {
        "the answer is dropped": (faults.drop(served=True), SUCCESS, 1),
        "the request is dropped": (faults.drop(served=False), UNKNOWN, 0),
        "a 502 after the launch": (faults.answer(502, served=True), SUCCESS, 1),
        "a 500 in place of it": (faults.answer(500), UNKNOWN, 0),
        "a page in place of the answer": (faults.answer(200, served=True), SUCCESS, 1),
        "an empty answer": (faults.answer(201, b"", served=True), SUCCESS, 1),
        "a login page": (faults.answer(200), UNKNOWN, 0),
        "a rate limit": (faults.answer(429), NOT_LAUNCHED, 0),
        "a redirect": (faults.redirect(""), NOT_LAUNCHED, 0),
        "a broken project": (faults.answer(400, {"playbook": ["Missing a revision to run."]}), NOT_LAUNCHED, 0),
    },
)
def test_the_post_is_never_repeated(rig, awx, fault, outcome, launches):
    awx.api.add("Deploy", **MARKED)
    awx.on(LAUNCH, fault)
    assert (verdict(rig.run()), rig.launches, len(awx.received(LAUNCH))) == (outcome, launches, 1)


def test_an_eviction_during_the_post_waits_until_the_id_is_stored(rig, awx):
    awx.api.add("Deploy")
    awx.on(LAUNCH, lambda _, serve: signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM) or serve())
    before = signal.signal(signal.SIGTERM, lambda *_: kill())
    try:
        with pytest.raises(Killed):
            rig.run()
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (verdict(rig.run()), rig.launches) == (SUCCESS, 1)


def test_a_post_that_times_out_is_found(rig, awx):
    awx.api.add("Deploy", **MARKED)
    awx.on(LAUNCH, hold := faults.Hold(served=True))
    assert (verdict(rig.run(request_timeout=1)), rig.launches) == (SUCCESS, 1)
    hold.release()


def test_a_late_commit_is_found_among_other_jobs_through_an_outage(rig, awx):
    awx.api.largest_page = 2
    template = awx.api.add("Deploy", **MARKED, course=("failed",))
    awx.on(LAUNCH, late := faults.Late())
    awx.on("GET .*id__gt", faults.answer(503), faults.answer(404), faults.answer(401, {}))
    for second in range(5):
        rig.clock.at(second, lambda: awx.api.start(template, extra_vars={"jobledger_launch": "another"}).finish())
    rig.clock.at(50, late.commit)
    done = rig.run()
    assert (verdict(done), done.job.id, rig.launches) == (FAILED, awx.api.jobs[-1].id, 6)


def test_without_a_marker_it_names_its_users_jobs_and_claims_none(rig, awx):
    template = awx.api.add("Deploy")
    awx.on(LAUNCH, late := faults.Late())
    rig.clock.at(1, lambda: awx.api.start(template, user=99).finish())
    rig.clock.at(9, late.commit)
    done = rig.run()
    assert (verdict(done), done.job) == (UNKNOWN, None)
    assert "may have been launched as job 42;" in done.message


BOTH = {"job_template_name": "Deploy", "workflow_template_name": "Release"}


def test_a_workflow_that_would_be_refused_keeps_the_job_template_from_launching(rig, awx):
    awx.api.add("Deploy", asks=("limit",))
    awx.api.add("Release", workflow=True)
    progress = rig.run(limit="web", **BOTH)
    assert (verdict(progress), rig.launches) == (NOT_LAUNCHED, 0)
    assert "'Release' was not launched" in progress.message


def test_a_failed_workflow_warns_that_a_rerun_repeats_the_job_template(rig, awx):
    awx.api.add("Deploy")
    awx.api.add("Release", workflow=True, course=("failed",))
    progress = rig.run(**BOTH)
    assert verdict(progress) == FAILED
    assert "the job template has succeeded, and a rerun repeats it" in progress.message


def test_with_a_workflow_still_due_attaching_is_not_advised(rig, awx):
    awx.api.add("Deploy")
    awx.api.add("Release", workflow=True)
    awx.on(LAUNCH, faults.drop(served=True))
    progress = rig.run(**BOTH)
    assert verdict(progress) == UNKNOWN
    assert "remove job_template_name" in progress.message
    assert "tower_job_id" not in progress.message


@pytest.mark.parametrize("is_replaced", [False, True], ids=["the same pod", "its successor"])
def test_a_secret_that_moves_to_another_awx_mixes_up_neither_tokens_nor_jobs(rig, awx, is_replaced):
    awx.api.add("Deploy", course=("running",))
    with serving(Server()) as other:
        other.api.users = {"other-token": other.api.users[TOKEN]}
        other.api.start(other.api.add("Other")).finish()
        rig.clock.at(2, lambda: rig.mount(host=other.url, token="other-token"))
        if is_replaced:
            rig.clock.at(10, kill)
            with pytest.raises(Killed):
                rig.run()
        progress = rig.run()
    assert (verdict(progress), other.requests) == (UNKNOWN, [])
    assert "host has changed" in progress.message
    assert not [each for each in awx.requests if "other-token" in str(each.headers)]
