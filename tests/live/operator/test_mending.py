"""`adopt`, `rerun` and `upgrade` with the operator, judged by how often pods really ran."""

import json

import pytest

from tests.live.commands import jobledger, running
from tests.live.harness import wait_for
from tests.live.operator.harness import held_until, release, wait_for_runs, wait_for_state
from tests.live.release import Release


@pytest.fixture
def counted(operator, executions, plugin, tmp_path):
    return Release.create(tmp_path, executions, plugin)


@pytest.mark.parametrize(("major", "mode"), [(3, "plain"), (4, "default")])
def test_a_live_release_moves_to_managed_and_runs_nothing(request, major, mode, counted, operator, ns, executions):
    helm, values = request.getfixturevalue(f"helm{major}"), {"then": held_until("go")}
    command = counted.command(**values)
    helm(*command[:6]) if mode == "plain" else counted.plugin(helm, *command[:6])
    [old] = ns.names("jobs")
    refused = jobledger(helm, "adopt", *command[2:], check=False)
    assert refused.stderr == f"jobledger: cannot adopt migrate: Job {old} is unfinished; wait for it, or delete it\n"
    release(ns, executions, "go")
    ns.wait_for_job(old)

    # Neither of these versions has run.
    other = [*command[2:], "--set=word=other" if mode == "plain" else "--rerun=2"]
    doubted = jobledger(helm, "adopt", *other, check=False)
    assert (doubted.returncode, doubted.stdout) == (3, "")
    assert doubted.stderr.startswith(f"migrate is not adopted: it differs from Job {old}")

    adopted = jobledger(helm, "adopt", *(command[2:] if mode == "plain" else ["migrate"])).stdout
    counted.deploy(helm, ["--managed"], **values)
    assert adopted == f"adopted migrate {wait_for_state(ns, 'migrate', 'skipped')['hash']}\n"
    operator.catch_up(ns)
    assert executions.lines() == ["ran a"]


def test_config_that_the_old_job_never_saw_is_adopted_only_by_name(helm4, counted, ns, executions):
    helm4(*counted.command())
    started = ns.get("job", "migrate")["status"]["startTime"]
    wait_for(
        lambda: (
            ns.kubectl("create", "configmap", "clock", "--dry-run=server", "-o=jsonpath={..creationTimestamp}").stdout
            > started
        )
    )
    command = counted.command(setting="b")
    helm4(*command)
    doubted = jobledger(helm4, "adopt", *command[2:], check=False).stderr
    assert doubted.startswith("migrate is not adopted: ConfigMap settings was written after Job migrate started.")
    jobledger(helm4, *doubted.partition("you say: jobledger ")[2].split())
    counted.deploy(helm4, ["--managed"], setting="b")
    assert executions.lines() == ["ran a"]


def test_a_failed_migration_is_rerun_without_drift(helm, counted, ns, executions, tmp_path):
    values = {"then": "echo trying; test -e /executions/mended"}
    command = [*counted.command(**values), "--managed"]
    with running(helm, tmp_path, *command) as deploy:
        assert "] trying\n" in deploy.wait_until_it_says("jobledger: migrate failed: container migrate-")
        assert deploy.process.wait(100) == 1
    wait_for_state(ns, "migrate", "failed")
    before = ns.get("managedjob", "migrate")
    release(ns, executions, "mended")

    if helm.major == 3:
        jobledger(helm, "rerun", "migrate")
        counted.plugin(helm, *command[:-1], options=["--managed"])
    else:
        assert "jobledger: retrying migrate\n" in jobledger(helm, *command, "--retry-failed").stderr
    wait_for_runs(ns, "migrate", "failed", "completed")
    after = ns.get("managedjob", "migrate")
    assert (after["spec"], after["metadata"]["annotations"]) == (before["spec"], before["metadata"]["annotations"])
    again = jobledger(helm, "rerun", "migrate", check=False)
    assert again.stderr == "jobledger: migrate is completed; pass --force to run it all the same\n"
    assert json.loads(jobledger(helm, "prune", "-o", "json").stdout) == []
    assert executions.count() == 2
