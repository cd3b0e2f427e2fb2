"""Jobs that the operator did not create are recorded from its watch, and never touched."""

import json
from pathlib import Path

import pytest

from tests.live.foresight import as_planned
from tests.live.harness import IMAGE, Object, job, run, wait_for
from tests.live.operator.harness import held_until, ledger, release, wait_for_runs

HOOK = {"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded,hook-failed"}


def annotated(manifest: Object, annotations: dict[str, str]) -> Object:
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def chart_of(folder: Path, manifest: Object) -> Path:
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: hooked, version: 1.0.0}")
    (folder / "templates/hook.yaml").write_text(json.dumps(manifest, indent=1))
    return folder


def test_a_failed_hook_that_helm_3_deletes_is_recorded(ns, operator, helm3, tmp_path):
    chart = chart_of(tmp_path / "chart", annotated(job("migrate", "echo no such table; exit 7"), HOOK))
    assert "BackoffLimitExceeded" in as_planned(helm3, ns.name, "install", "shop", chart, check=False).stderr
    wait_for(lambda: ns.names("jobs") + ns.names("pods"), until=lambda names: not names)
    record = wait_for_runs(ns, "migrate", "failed")
    assert (record["exitCode"], record["message"].splitlines()[1:]) == ("7", ["no such table"])


@pytest.mark.parametrize(("code", "state"), [(0, "completed"), (7, "failed")])
def test_operator_and_sidecar_record_one_run(ns, operator, helm4, plugin, tmp_path, code, state):
    chart = chart_of(tmp_path / "chart", annotated(job("migrate", f"echo last words; exit {code}"), HOOK))
    result = plugin.deploy(helm4, "install", "shop", chart, options=["--record", f"--image={IMAGE}"], check=False)
    assert bool(result.returncode) == bool(code), result.stderr
    # Only the operator sees the Job's own condition.
    record = wait_for(lambda: ledger(ns, "migrate"), until=lambda found: found["runs"][-1].get("final"))
    (only,) = record["runs"]
    assert (only["state"], only["exitCode"], len(only["attempts"])) == (state, code, 1)
    assert record["message"].splitlines()[1:] == ["last words"]
    if ns.cluster.state:
        (account,) = set(ns.names("serviceaccounts")) - {"default"}
        assert "configmaps" in {each["objectRef"]["resource"] for each in ns.cluster.requests(ns.name, account)}


def test_hooks_and_stamped_jobs_are_recorded_and_others_are_not(ns, operator, executions):
    stamp = {"jobledger.dev/hash": "h0123456789"}
    script = held_until("go")
    argo = annotated(job("sync-1a2b3c", script, executions=executions), {"argocd.argoproj.io/hook": "PreSync"})
    argo["metadata"]["generateName"] = "sync-"
    stamped = annotated(job("seed-h0123456789", script, executions=executions), stamp | {"jobledger.dev/stem": "seed"})
    ns.apply(argo, stamped, job("unrelated", "true"))
    for stem in ("sync", "seed"):
        wait_for_runs(ns, stem, "running")
    release(ns, executions, "go")
    assert wait_for_runs(ns, "sync", "completed")["job"] == "sync-1a2b3c"
    assert wait_for_runs(ns, "seed", "completed")["hash"] == "h0123456789"

    assert ns.names("configmaps", "jobledger.dev/ledger") == ["jobledger.seed", "jobledger.sync"]
    jobs = json.loads(ns.kubectl("get", "jobs", "--show-managed-fields", "--output", "json").stdout)["items"]
    assert not [each for each in jobs if "finalizers" in each["metadata"]]
    assert "jobledger" not in {entry["manager"] for each in jobs for entry in each["metadata"]["managedFields"]}


def test_the_runs_of_a_rendered_cron_job_are_recorded(ns, operator):
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": job("report", "exit 4")["spec"]}}
    cron_job = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "report"}, "spec": spec}
    ns.apply(run("jobledger-postrender", stdin=json.dumps(cron_job, indent=1)).stdout)
    for name in ("report-1", "report-2"):
        ns.kubectl("create", "job", name, "--from=cronjob/report")
    record = wait_for_runs(ns, "report", "failed", "failed", cron=True)
    assert sorted(each["job"] for each in record["runs"]) == ["report-1", "report-2"]
    assert record["exitCode"] == "4"
    assert not [each for each in ns.items("jobs") if "finalizers" in each["metadata"]]
