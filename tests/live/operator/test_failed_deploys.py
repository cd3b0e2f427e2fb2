"""`--managed` through deploys that fail, time out, are forced or are rolled back."""

import signal
from dataclasses import replace
from pathlib import Path

import pytest

from tests.live.commands import jobledger
from tests.live.harness import wait_for
from tests.live.operator.harness import job_of, ledger, wait_for_state
from tests.live.operator.story import STEM, Version, failed, ok, unfinished

pytestmark = pytest.mark.usefixtures("operator")

A, B, C, D = map(Version, "ABCD")


def snapshots(ns):
    return ns.items("configmaps", "jobledger.dev/snapshot")


def configs_kept(ns):
    return sorted(each["data"]["config"] for each in snapshots(ns))


def warnings(ns):
    return {each["reason"] for each in ns.items("events") if each["type"] == "Warning"}


def test_a_hotfix_runs_as_rendered_and_does_not_vouch_for_the_version_that_failed(story, ns):
    broken, hotfix = Version("B", extra=True), Version("A", "two")
    story.passes(A)
    story.fails(broken, annotations={"jobledger.dev/on-change": "Replace"})
    assert ns.get("managedjob", STEM)["spec"]["onChange"] == "Replace"

    # Helm 3 patches from A's manifest, which leaves B's command, policy and key where they are.
    story.passes(hotfix)
    assert story.runs() == [ok(A), failed(broken), ok(hotfix)]
    resource = ns.get("managedjob", STEM)
    assert resource["spec"].get("onChange", "Queue") == "Queue"
    assert "code=A" in resource["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["command"][-1]

    story.fails(broken)
    story.passes(hotfix)
    assert story.runs() == [ok(A), failed(broken), ok(hotfix), failed(broken)]


def test_going_back_to_a_version_that_failed_passes_once_it_succeeds(story, helm):
    story.passes(A)
    story.fails(B)
    story.fails(C)
    story.steer("fail", B, on=False)
    story.passes(B)
    assert story.runs() == [ok(A), failed(B), failed(C), ok(B)]

    story.fails(C)
    story.fails(D)
    story.steer("fail", C, on=False)
    jobledger(helm, *story.command(C), "--managed", "--retry-failed")
    assert story.runs()[4:] == [failed(C), failed(D), ok(C)]


def test_a_wait_by_label_finds_no_stand_in_of_a_version_that_failed(story, ns):
    story.passes(A)
    story.fails(B)
    story.passes(C)
    own = [(wait_for_state(ns, STEM, "completed")["hash"], "migration")]

    def left():
        found = [each["metadata"] for each in story.stand_ins()]
        return [(each["annotations"]["jobledger.dev/hash"], each["labels"]["role"]) for each in found]

    wait_for(left, 15, until=lambda found: found == own)


def test_a_run_that_cannot_start_gives_way_to_its_fix_and_to_a_rollback(story, ns):
    def get_stuck(version):
        with story.deploying(replace(version, typo=True)) as deploy:
            deploy.wait_until_applied()
            stuck = job_of(wait_for_state(ns, STEM, "failing", reason="ErrImageNeverPull"))
            deploy.interrupt()
            assert deploy.finish() != 0
        return stuck

    def wait_until_superseded(job):
        wait_for(lambda: {run.get("job"): run["state"] for run in ledger(ns, STEM)["runs"]}[job] == "superseded", 30)
        wait_for(lambda: not ns.names("pods", f"job-name={job}"))

    stuck = get_stuck(A)
    with story.deploying(A) as deploy:
        deploy.wait_until_applied()
        wait_until_superseded(stuck)
        assert deploy.finish() == 0, deploy.said()

    stuck = get_stuck(B)
    story.roll_back(2)
    wait_until_superseded(stuck)
    wait_for_state(ns, STEM, "skipped", upToDate=True)
    assert story.runs() == [ok(A)]


def test_a_retried_pod_and_a_queued_one_read_the_config_of_their_own_version(story, ns):
    values, queued = {"backoffLimit": 1, "prose": True}, Version("A", "two")
    story.steer("hold", A)
    story.steer("fail", A)
    with story.deploying(A, **values) as deploy:
        story.wait_for_start(A)
        deploy.interrupt()
        assert deploy.finish() != 0

    with story.deploying(queued, **values) as deploy:
        wait_for_state(ns, STEM, "updating")
        story.let_go()
        wait_for(story.runs, until=lambda runs: runs[0] == failed(A))
        # Kubernetes waits ten seconds before the second attempt.
        story.steer("hold", A)
        story.steer("fail", A, on=False)
        assert wait_for(lambda: story.runs()[1]) == unfinished(A)

        assert configs_kept(ns) == ["one", "two"]
        assert all(each["immutable"] for each in snapshots(ns))
        rendered = ns.get("configmap", "shop-settings")["data"]
        assert set(rendered) == {"config", "folded", "literal"}
        ns.kubectl("patch", "configmap", "shop-settings", "--patch", '{"data": {"config": "edited"}}')
        story.let_go()
        assert deploy.finish() == 0, deploy.said()

    assert story.runs() == [failed(A), ok(A), ok(queued)]
    wait_for(lambda: [each["data"] for each in snapshots(ns)], 30, until=lambda kept: kept == [rendered])
    story.helm("uninstall", "shop", "--wait")
    wait_for(lambda: configs_kept(ns), 30, until=lambda kept: not kept)


def test_a_job_that_leaves_a_release_and_comes_back_runs_again_only_after_an_uninstall(story, operator, ns):
    story.passes(A)
    story.passes(None)
    assert not ns.find("managedjob", STEM)
    story.roll_back(1)
    assert story.runs() == [ok(A)]

    story.passes(None)
    story.passes(A)
    operator.catch_up(ns)
    assert story.runs() == [ok(A)]

    story.helm("uninstall", "shop", "--wait")
    story.passes(A)
    assert story.runs() == [ok(A), ok(A)]


def test_a_run_that_outlasts_a_timeout_and_a_rollback_stays_in_sight(story, operator, ns):
    def gauges():
        metrics = operator.metrics()
        return [metrics.get(f'jobledger_overtaken_runs{{state="{state}"}}', 0) for state in ("running", "failed")]

    def wait_until_shown(state, reason, counts):
        wait_for(lambda: ns.get("managedjob", STEM)["status"], 30, until=lambda s: s["overtakenRun"]["state"] == state)
        status = wait_for_state(ns, STEM, "skipped", ready=True, upToDate=False)
        assert (status["overtakenRun"]["hash"], status["overtakenRun"]["job"]) == (slow["hash"], job_of(slow))
        assert job_of(slow) in status["message"]
        assert {each["type"]: each["status"] for each in status["conditions"]}["Ready"] == "True"
        assert job_of(slow) in jobledger(story.helm, "status").stdout
        wait_for(lambda: warnings(ns), 30, until=lambda reasons: reason in reasons)
        wait_for(gauges, 30, until=lambda now: [new - old for new, old in zip(now, before, strict=True)] == counts)
        return status["overtakenRun"]

    story.passes(A)
    before = gauges()
    story.steer("hold", B)
    story.steer("fail", B)
    with story.deploying(B, "--timeout=6s", "--cleanup-on-fail") as deploy:
        assert deploy.finish() != 0
    story.wait_for_start(B)
    slow = wait_for_state(ns, STEM, "running")
    assert not story.stand_ins()

    story.roll_back(1)
    wait_until_shown("running", "OvertakenRunUnfinished", [1, 0])
    assert "OvertakenRunFailed" not in warnings(ns)
    story.let_go()
    assert wait_until_shown("failed", "OvertakenRunFailed", [0, 1])["message"]
    assert story.runs() == [ok(A), failed(B)]


def test_helms_own_remedies_run_each_version_until_it_has_succeeded_and_no_more(story, operator, ns):
    hotfix = Version("A", "two")
    story.passes(A)
    story.fails(B, story.atomic)
    assert [each["status"] for each in story.revisions()] == ["superseded", "failed", "deployed"]
    story.fails(C, "--cleanup-on-fail")
    story.passes(hotfix, story.atomic)
    assert story.runs() == [ok(A), failed(B), failed(C), ok(hotfix)]

    # These replace the ManagedJob whole, with whatever the operator had noted on it.
    story.steer("fail", B, on=False)
    story.passes(B, *story.force)
    story.passes(A, *story.force)
    operator.catch_up(ns)
    assert story.runs()[4:] == [ok(B)]


def test_the_retry_of_an_interrupted_deploy_joins_its_run(story, ns):
    story.passes(A)
    story.steer("hold", B)
    with story.deploying(B) as deploy:
        story.wait_for_start(B)
        slow = wait_for_state(ns, STEM, "running")["hash"]
        deploy.interrupt()
        assert deploy.finish() != 0

    # Helm 3 sees no difference from the last deployed manifest, and so leaves the ManagedJob asking for B.
    story.passes(A)
    with story.deploying(B) as deploy:
        deploy.wait_until_applied()
        wait_for(lambda: ns.get("managedjob", STEM)["status"]["hash"] == slow)
        assert not deploy.has_ended(), deploy.said()
        story.let_go()
        assert deploy.finish() == 0, deploy.said()
    assert story.runs() == [ok(A), ok(B)]


def test_the_loser_of_two_installs_at_once_is_told_so(story, operator, ns, executions):
    rival, barrier = replace(story, release="rival"), Path(executions.host_path, "hold-barrier")
    barrier.touch()
    with story.deploying(A, barrier=True) as first, rival.deploying(B, barrier=True) as second:
        # Both find the name free, and both apply within a moment, before the operator has looked.
        deploys = {A: first, B: second}
        operator.stop()
        wait_for(lambda: ns.names("jobs"), until=lambda names: names == ["rival-barrier", "shop-barrier"])
        for deploy in deploys.values():
            deploy.process.send_signal(signal.SIGSTOP)
        story.let_go()
        for hook in ns.names("jobs"):
            ns.wait_for_job(hook)
        for deploy in deploys.values():
            deploy.process.send_signal(signal.SIGCONT)
        for deploy in deploys.values():
            deploy.wait_until_applied()
        assert len(story.stand_ins()) == 2

        operator.start()
        wait_for(story.runs)
        wait_for(lambda: [each["status"] for each in story.stand_ins()], 20, until=_all_have_ended)
        winners = [version for version, deploy in deploys.items() if deploy.finish(20) == 0]
    assert len(winners) == 1
    assert story.runs() == [ok(winners[0])]


def _all_have_ended(statuses):
    return all(status.get("succeeded") or status.get("failed") for status in statuses)
