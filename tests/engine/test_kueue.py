"""Runs whose `suspend` is Kueue's to set. The tests play its part, with or without heeding admission gates."""

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.actions import CreateJob, DeleteJob, PatchJob, WriteLedger
from tests.engine.model import Model
from tests.engine.test_decide import play


def queued(model, version, metadata=None, **spec):
    model.apply(version)
    template = model.resource["spec"]["jobTemplate"]
    template["metadata"] = {"labels": {keys.KUEUE_QUEUE: "team"}} if metadata is None else metadata
    template["spec"] |= spec
    return model


def newest(model):
    return list(model.jobs.values())[-1]


def suspend(model, is_suspended):
    """A preemption also clears the start time."""
    patch = {"spec": {"suspend": is_suspended}} | ({"status": {"startTime": None}} if is_suspended else {})
    model._patch_job(newest(model)["metadata"]["name"], patch)
    model.run_controllers()


def before_the_claim(model):
    model.settle(until=lambda step: isinstance(step, WriteLedger) and bool(step.ledger.current.uid))


def before_the_resume(model):
    model.settle(until=lambda step: isinstance(step, PatchJob))


def records(model):
    return [(run.hash, run.state) for run in model.ledger.runs]


@pytest.mark.parametrize("spec", [{}, {"suspend": True}])
def test_a_queued_run_is_gated_until_it_is_claimed_and_then_left_to_kueue(spec):
    model = queued(Model(), "a", **spec)
    before_the_resume(model)
    assert newest(model)["metadata"]["annotations"][keys.KUEUE_GATES] == keys.OPERATOR
    play("hour", model)
    assert keys.KUEUE_GATES not in newest(model)["metadata"]["annotations"]
    assert (model.ran, model.status.reason) == ([], "Suspended")


def test_other_gates_stay():
    model = queued(Model(), "a", {"annotations": {keys.KUEUE_GATES: "a.example/b, c.example/d"}})
    model.settle()
    assert newest(model)["metadata"]["annotations"][keys.KUEUE_GATES] == "a.example/b,c.example/d"


@pytest.mark.parametrize("moment", [before_the_claim, before_the_resume, Model.settle])
@pytest.mark.parametrize("meanwhile", ["", "preempted", "ended"])
def test_a_run_has_one_record_whenever_kueue_starts_it(moment, meanwhile):
    model = queued(Model(), "a")
    moment(model)
    suspend(model, False)
    if meanwhile == "preempted":
        suspend(model, True)
        play("hour", model)
        assert (model.live_pods, model.status.reason) == ([], "Suspended")
        suspend(model, False)
    if meanwhile != "ended":
        assert play("hour", model).status.state == "running"
    play("ok hour", model)
    assert (records(model), model.status.state, len(model.jobs)) == ([("a", "completed")], "completed", 1)
    assert model.ran == ["a"] * (2 if meanwhile == "preempted" else 1)


def test_a_preempted_run_keeps_its_place_before_a_newer_version():
    model = queued(Model(), "a")
    for is_suspended in (False, True):
        model.settle()
        suspend(model, is_suspended)
    play("hour hour", queued(model, "b"))
    assert (records(model), model.live_pods) == ([("a", "pending"), ("b", "updating")], [])


def test_a_run_that_was_given_up_and_started_all_the_same_is_not_killed():
    model = queued(Model(), "a")
    before_the_claim(model)
    steps = queued(model, "b").settle(until=lambda step: isinstance(step, CreateJob | DeleteJob))
    assert [type(step) for step in steps] == [DeleteJob]
    suspend(model, False)
    assert records(play("hour", model)) == [("a", "running"), ("b", "updating")]
    assert records(play("ok", model)) == [("a", "completed"), ("b", "pending")]


def test_a_finished_run_that_is_restored_and_admitted_starts_no_pod():
    model = queued(Model(), "a")
    model.settle()
    suspend(model, False)
    restored = play("hour ok", model).backup()
    suspend(restored, False)
    play("hour", restored)
    assert Job.parse(newest(restored)).verdict.reason == "DeadlineExceeded"
    assert (restored.ran, records(restored), restored.status.state) == ([], [("a", "completed")], "completed")
