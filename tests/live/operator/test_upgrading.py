"""Upgrading jobledger under a living release, from what an earlier commit really writes.

Both operators are processes, and share today's CRDs and RBAC.
"""

import re
from dataclasses import replace

import pytest

from tests.live.commands import jobledger
from tests.live.faults.api import Api
from tests.live.faults.process import Process, grant
from tests.live.harness import wait_for
from tests.live.operator.harness import managed_job, wait_for_state
from tests.live.operator.story import STEM, Version, failed, ok

A, B, C = Version("A"), Version("B", "two"), Version("C", "three")


@pytest.fixture
def process(story, ns, earlier, tmp_path):
    """The earlier operator, running."""
    api = Api(ns)
    process = Process(api, grant(ns), tmp_path)
    process.start(env=earlier.env)
    yield process
    process.stop()
    process.proxy.close()
    # With the operator gone, a finalizer would keep the namespace for ever.
    for name in story.real_jobs():
        api.patch(f"jobs/{name}", {"metadata": {"finalizers": None}})
    api.close()
    print("The end of the operators' log:", *process.log().splitlines()[-30:], sep="\n")
    assert not [line for line in process.log().splitlines() if '"stack"' in line or "Traceback" in line]


def upgrade_operator(process, ns):
    """Returns once today's answers a new resource, having listed all that is there."""
    process.stop()
    process.start()
    ns.apply(managed_job("marker", "true") | {"spec": {"jobTemplate": {"spec": {}}}})
    wait_for_state(ns, "marker", "error")
    ns.kubectl("delete", "managedjob", "marker")


@pytest.mark.parametrize("first", ["operator", "post-renderer"])
def test_an_upgrade_renames_nothing_and_runs_nothing(story, process, earlier, ns, first):
    def identities():
        return {each["metadata"]["name"]: each["metadata"]["uid"] for each in ns.items("jobs,managedjobs")}

    old = replace(story, plugin=earlier.plugin)
    old.passes(A)
    old.passes(B)
    wait_for_state(ns, STEM, "completed")
    before = identities()

    if first == "operator":
        upgrade_operator(process, ns)
        old.passes(B)
    else:
        story.passes(B)
        upgrade_operator(process, ns)
    story.passes(B)
    wait_for_state(ns, STEM, "completed", ready=True, upToDate=True)
    assert identities() == before
    assert story.runs() == [ok(A), ok(B)]

    story.passes(C)
    story.roll_back(1)
    wait_for_state(ns, STEM, "skipped", reason="AlreadyCompleted")
    story.passes(B)
    assert story.runs() == [ok(A), ok(B), ok(C)]


@pytest.mark.parametrize(("helm", "remedy"), [(3, "rerun"), (4, "adopt")], indirect=["helm"])
def test_a_wrongly_skipped_version_is_pointed_out_and_runs_only_when_asked(story, process, earlier, ns, remedy):
    old = replace(story, plugin=earlier.plugin)
    old.passes(A)
    old.fails(B)
    (failure,) = old.stand_ins()
    old.passes(C)
    ns.kubectl("delete", "job", failure["metadata"]["name"], "--ignore-not-found")
    old.passes(B)
    wait_for_state(ns, STEM, "skipped", reason="Reverted")
    story.steer("fail", B, on=False)
    jobs = story.real_jobs()

    upgrade_operator(process, ns)
    status = wait_for(
        lambda: ns.get("managedjob", STEM)["status"], 30, until=lambda found: found["reason"] == "NeverSucceeded"
    )
    assert status["ready"] is False
    assert f"jobledger rerun {STEM}" in (shown := jobledger(story.helm, "status").stdout)
    assert "neversucceeded" in shown.lower().replace(" ", "")
    wait_for(story.stand_ins, until=lambda found: not found)  # The one that passed the deploy.
    with story.deploying(B) as deploy:
        assert deploy.finish() != 0
    assert story.real_jobs() == jobs
    assert story.runs() == [ok(A), failed(B), ok(C)]

    advice = re.search(f"jobledger ({remedy} STEM[^,]*)", status["message"])[1]
    jobledger(story.helm, *advice.replace("STEM", STEM).split())
    wait_for_state(ns, STEM, {"rerun": "completed", "adopt": "skipped"}[remedy], ready=True)
    story.passes(B)
    assert story.runs() == [ok(A), failed(B), ok(C), *[ok(B)] * (remedy == "rerun")]
