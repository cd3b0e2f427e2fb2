"""`--managed` under real Helm: what the deployer reports, and how often pods really ran."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live.foresight import coming_true
from tests.live.harness import IMAGE, wait_for
from tests.live.operator.harness import held_until, job_of, ledger, release, wait_for_runs, wait_for_state
from tests.live.release import Release

MANAGED = ["--managed"]
WAITING = ["--wait", "--wait-for-jobs", "--timeout", "150s"]


@pytest.fixture
def counted(operator, executions, plugin, tmp_path):
    return Release.create(tmp_path, executions, plugin)


def stand_ins(ns):
    return [each for each in ns.items("jobs") if each["spec"].get("managedBy") == "jobledger.dev/operator"]


def test_helm_returns_when_the_real_run_ends_and_nothing_runs_it_again(helm, counted, operator, ns, executions):
    values = {"then": held_until("go"), "spec": {"ttlSecondsAfterFinished": 0}, "waiterImage": IMAGE}
    with ThreadPoolExecutor() as pool:
        deploy = pool.submit(counted.deploy, helm, MANAGED, **values)
        wait_for_state(ns, "migrate", "running")
        wait_for(lambda: stand_ins(ns)[0]["status"]["startTime"])
        assert not deploy.done()
        assert executions.lines() == ["ran a"]
        release(ns, executions, "go")
        deploy.result()
    assert ledger(ns, "migrate")["state"] == "completed"
    wait_for(executions.lines, until=lambda lines: lines == ["ran a", "started"])

    # The TTL takes the run's Job, and someone takes the stand-in.
    wait_for(lambda: ns.find("job", job_of(wait_for_state(ns, "migrate", "completed"))) is None)
    (stand_in,) = stand_ins(ns)
    assert not ns.names("pods", f"job-name={stand_in['metadata']['name']}")
    ns.kubectl("delete", "job", stand_in["metadata"]["name"])
    counted.bump_chart_version()
    counted.deploy(helm, MANAGED, **values)
    assert ns.wait_for_job(stand_in["metadata"]["name"], 0) == "Complete"
    operator.catch_up(ns)
    assert executions.count("ran a") == 1


def test_a_rollback_runs_nothing(helm, counted, operator, ns, executions):
    counted.deploy(helm, MANAGED)
    counted.deploy(helm, MANAGED, setting="b")
    with coming_true(ns.name, helm("get", "manifest", "counted", "--revision=1").stdout.encode()) as plan:
        helm("rollback", "counted", *WAITING)
    assert [each.action for each in plan] == ["skip"]
    wait_for_state(ns, "migrate", "skipped", reason="AlreadyCompleted")
    counted.deploy(helm, MANAGED, setting="b")
    operator.catch_up(ns)
    assert executions.lines() == ["ran a", "ran b"]


def test_helm_fails_with_the_run_and_a_rerun_token_recovers(helm, counted, ns, executions):
    values = {"then": "test -e /executions/mended"}
    with ThreadPoolExecutor() as pool:
        # Helm 3 waits out its timeout on any failed Job that is not a hook.
        command = [*counted.command(**values), *(["--timeout", "20s"] if helm.major == 3 else [])]
        deploy = pool.submit(counted.plugin.deploy, helm, *command, options=MANAGED, check=False)
        wait_for_state(ns, "migrate", "failed", exitCode=1)
        assert ns.wait_for_job(stand_ins(ns)[0]["metadata"]["name"]) == "Failed"
        result = deploy.result()
    assert result.returncode
    assert helm.major == 3 or "deadline exceeded" not in result.stderr

    release(ns, executions, "mended")
    counted.deploy(helm, [*MANAGED, "--rerun=1"], **values)
    wait_for_runs(ns, "migrate", "failed", "completed")
    assert executions.count() == 2


def test_a_reinstall_runs_again_after_the_run_in_flight(helm, counted, ns, executions):
    values = {"then": held_until("go") + "; echo ended >>/executions/log"}
    command = [word for word in counted.command(**values) if word not in ("--wait", "--wait-for-jobs")]
    counted.plugin.deploy(helm, *command, options=MANAGED)
    wait_for_state(ns, "migrate", "running")
    helm("uninstall", "counted", "--wait")
    with ThreadPoolExecutor() as pool:
        deploy = pool.submit(counted.deploy, helm, MANAGED, **values)
        wait_for_state(ns, "migrate", "updating")
        release(ns, executions, "go")
        deploy.result()
    assert executions.lines() == ["ran a", "ended", "ran a", "ended"]
    wait_for_runs(ns, "migrate", "completed", "completed")


def test_switching_modes_never_fails_an_upgrade(helm, counted, executions):
    for options in ([], MANAGED, [], MANAGED):
        counted.deploy(helm, options)
    # A new plain Job always runs. The ManagedJob that comes back to its release remembers.
    assert executions.count() == 3


def test_an_unhooked_hook_runs_once_per_change(helm4, counted, executions):
    annotations = {"helm.sh/hook": "pre-install,pre-upgrade", "jobledger.dev/unhook": "true"}
    for word in ("one", "one", "two"):
        counted.deploy(helm4, MANAGED, annotations=annotations, word=word)
    assert executions.lines() == ["one a", "two a"]


def test_a_refused_template_fails_the_upgrade_at_once(helm4, counted, ns):
    result = counted.deploy(helm4, MANAGED, check=False, spec={"completionMode": "Sideways"})
    assert result.returncode
    assert "deadline exceeded" not in result.stderr
    assert "spec.completionMode" in wait_for_state(ns, "migrate", "error")["message"]
