"""Deploys that fail or are forced, where no operator runs."""

import pytest

from tests.live.commands import jobledger, running
from tests.live.harness import BUSYBOX, wait_for
from tests.live.operator.harness import held_until, release
from tests.live.stories import STOPPED, WAIT, Story, settings, web


@pytest.fixture
def story(helm, tmp_path, executions):
    return Story(helm, tmp_path, executions)


def test_a_failed_job_ends_each_deploy_until_it_is_retried(story, ns, executions):
    migrate = story.job("migrate", "test -e /executions/mended", ttlSecondsAfterFinished=0)
    # No Helm ends by itself while a Deployment is on its way.
    blocked = [migrate, web("sleep 3600")]
    said = story.deploy(blocked, *WAIT, code=1).stderr
    assert "jobledger: this deploy cannot pass, as migrate has failed (BackoffLimitExceeded" in said

    release(ns, executions, "mended")
    assert story.deploy([*blocked, settings("late")], *WAIT, code=1).stderr.count(STOPPED) == 1
    assert (executions.count(), ns.get("configmap", "settings")["data"]) == (1, {"value": "late"})

    story.deploy([migrate], *WAIT, "--retry-failed")
    assert (executions.count(), story.history()[0], story.history()[-1]) == (2, "failed", "deployed")


def test_a_rollback_waits_for_a_running_job_and_runs_to_its_end(story, ns, executions, tmp_path):
    story.deploy([settings("old")])
    slow = story.job("slow", f"{held_until('go')}; {executions.command('finished')}")
    manifests = [settings("new"), story.job("migrate", "exit 3"), slow, web("sleep 3600")]
    with running(story.helm, tmp_path, *story.command(manifests, story.atomic, "--wait-for-jobs")) as deploy:
        deploy.wait_until_it_says("Helm is stopped once slow has ended")
        assert story.history() == ["deployed", "pending-upgrade"]
        release(ns, executions, "go")
        assert deploy.process.wait(100) == 1
    assert executions.count("finished") == 1
    assert story.history()[1:] == ["failed", "deployed"]
    assert (ns.get("configmap", "settings")["data"], ns.names("jobs")) == ({"value": "old"}, [])


def test_an_install_is_undone_though_another_job_waits_for_the_failed_one(story, ns, executions):
    seed = story.job("seed", "true")
    waiter = {"name": "wait", "image": BUSYBOX, "command": ["sh", "-c", "sleep 3600"], "args": ["job/migrate"]}
    seed["spec"]["template"]["spec"]["initContainers"] = [waiter]
    command = story.command([story.job("migrate", "exit 3"), seed], story.atomic, "--wait-for-jobs")
    result = jobledger(story.helm, "install", *command[2:], check=False)
    assert (result.returncode, STOPPED in result.stderr) == (1, True), result.stderr
    assert "has been uninstalled" in result.stderr
    assert (ns.names("secrets", "owner=helm"), executions.lines()) == ([], ["migrate"])


def test_a_failure_that_helm_does_not_wait_for_cuts_nothing_short(story, ns):
    legacy = "--wait" if story.helm.major == 3 else "--wait=legacy"
    # The Deployment outlasts the time that it takes to stop Helm.
    first = [story.job("migrate", "exit 3"), web("sleep 8")]
    assert "jobledger: migrate failed" in story.deploy(first, legacy).stderr
    [failed] = ns.names("jobs")
    ns.kubectl("annotate", "job", failed, "helm.sh/resource-policy=keep")
    story.deploy([story.job("migrate", "sleep 8")], *WAIT)
    assert failed in ns.names("jobs")


def test_a_forced_upgrade_is_refused_before_it_changes_anything(story, ns, executions):
    migrate = story.job("migrate", "true", ttlSecondsAfterFinished=0)
    story.deploy([migrate, settings("old")], *WAIT, *story.force)
    said = story.deploy([migrate, settings("new")], *WAIT, *story.force, code=1).stderr
    assert "deleting it would run it again; drop --force or --force-replace" in said
    assert (story.history(), ns.get("configmap", "settings")["data"]) == (["deployed"], {"value": "old"})
    story.deploy([migrate, settings("new")], *WAIT)
    assert executions.count() == 1

    # A changed Job has a new name. Its values come through a pipe, which the dry run must not drain.
    changed = [story.job("migrate", "echo changed"), settings("{{ .Values.word }}")]
    story.deploy(changed, *story.force, "-f", "-", stdin="word: piped")
    assert ns.get("configmap", "settings")["data"] == {"value": "piped"}
    wait_for(executions.count, until=lambda count: count == 2)
