"""Deploys that fail or are forced, with `--managed`."""

import pytest

from tests.live.harness import IMAGE
from tests.live.operator.harness import release, wait_for_runs
from tests.live.stories import STOPPED, WAIT, Story, web

MANAGED = ("--managed", f"--image={IMAGE}")


@pytest.fixture
def story(operator, helm, tmp_path, executions):
    return Story(helm, tmp_path, executions)


def test_a_failure_ends_each_deploy_despite_a_dependent_job_until_it_is_retried(story, ns, executions):
    migrate = story.job("migrate", "test -e /executions/mended", ttlSecondsAfterFinished=0)
    manifests = [migrate, story.job("seed", "true", after="migrate")]
    said = story.deploy(manifests, *MANAGED, *WAIT, code=1).stderr
    assert "jobledger: this deploy cannot pass, as migrate has failed (" in said

    release(ns, executions, "mended")
    assert STOPPED in story.deploy(manifests, *MANAGED, *WAIT, code=1).stderr
    assert (executions.lines(), story.history()) == (["migrate"], ["failed", "failed"])

    story.deploy(manifests, *MANAGED, *WAIT, "--retry-failed")
    assert executions.lines() == ["migrate", "migrate", "seed"]


def test_a_failure_behind_a_gate_is_rolled_back(story, executions):
    story.deploy([story.job("migrate", "true"), web()], *MANAGED, *WAIT)
    # With no --wait-for-jobs, only the gate makes Helm 3 wait.
    said = story.deploy([story.job("migrate", "exit 3"), web(after="migrate")], *MANAGED, story.atomic, code=1).stderr
    assert STOPPED in said
    assert "has been rolled back" in said
    assert (story.history()[1:], executions.count()) == (["failed", "deployed"], 2)


def test_a_forced_upgrade_passes_and_runs_nothing_twice(story, operator, ns, executions):
    manifests = [story.job("migrate", "true", ttlSecondsAfterFinished=0)]
    for _ in range(2):
        story.deploy(manifests, *MANAGED, *WAIT, *story.force)
    operator.catch_up(ns)
    wait_for_runs(ns, "migrate", "completed")
    assert (executions.count(), story.history()) == (1, ["superseded", "deployed"])
