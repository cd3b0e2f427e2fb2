"""Done stays done, and only a reinstall or a new token says otherwise."""

import json

import pytest

from tests.live.harness import Namespace, Object, wait_for
from tests.live.operator.harness import (
    held_until,
    job_of,
    ledger,
    managed_job,
    release,
    wait_for_runs,
    wait_for_state,
)


def test_clean_up_restarts_and_rollbacks_run_nothing(ns, operator, executions):
    first, second = (managed_job("migrate", executions.command(word), executions=executions) for word in "12")
    first["spec"]["jobTemplate"]["spec"]["ttlSecondsAfterFinished"] = 0
    ns.apply(first)
    old = wait_for_state(ns, "migrate", "completed")
    wait_for(lambda: ns.names("jobs"), until=lambda names: not names)
    ns.apply(second)
    done = wait_for_state(ns, "migrate", "completed")
    ns.kubectl("delete", "job", job_of(done))

    operator.restart()
    operator.catch_up(ns)
    assert ns.get("managedjob", "migrate")["status"] == done

    ns.apply(first)
    skipped = wait_for_state(ns, "migrate", "skipped", hash=old["hash"], reason="AlreadyCompleted", ready=True)
    assert "onRevert is Skip" in skipped["message"]
    assert ns.names("jobs") == []
    assert executions.lines() == ["1", "2"]


def test_tokens_and_on_revert_run_again_within_the_history_limit(ns, operator, executions):
    def deploy(word: str, state: str = "completed", **spec: str) -> Object:
        script = f"{executions.command(word)}; test -e /executions/mended"
        ns.apply(managed_job("migrate", script, executions=executions, historyLimit=2, **spec))
        return wait_for_state(ns, "migrate", state)

    failed = deploy("1", "failed", rerun="a")
    release(ns, executions, "mended")
    mended = deploy("1", rerun="b")
    assert mended["hash"] == failed["hash"]
    assert job_of(deploy("1", rerun="a")) == job_of(mended)

    kept = [job_of(deploy("2", rerun="a")), job_of(deploy("1", rerun="a", onRevert="Rerun"))]
    wait_for(lambda: ns.names("jobs"), until=lambda names: names == sorted(kept))
    assert executions.lines() == ["1", "1", "2", "1"]
    wait_for_runs(ns, "migrate", "failed", "completed", "completed", "completed")


@pytest.mark.parametrize("cascade", ["background", "foreground"])
def test_a_reinstall_runs_again_after_the_run_in_flight(ns, operator, executions, cascade):
    script = f"{executions.command('start')}; {held_until('go')}; {executions.command('end')}"
    resource = managed_job("migrate", script, executions=executions)
    ns.apply(resource)
    old = job_of(wait_for_state(ns, "migrate", "running"))

    ns.kubectl("delete", "managedjob", "migrate", f"--cascade={cascade}")
    # The garbage collector has been, and has left the Job to its other owner.
    wait_for(lambda: ns.get("job", old)["metadata"]["ownerReferences"], until=lambda owners: len(owners) == 1)
    ns.apply(resource)
    assert old in wait_for_state(ns, "migrate", "updating")["message"]

    release(ns, executions, "go")
    wait_for_state(ns, "migrate", "completed")
    wait_for_runs(ns, "migrate", "completed", "completed")
    assert executions.lines() == ["start", "end", "start", "end"]


def backup(ns: Namespace, kind: str) -> list[Object]:
    """The objects as Velero restores them."""
    objects = ns.items(kind, "jobledger.dev/ledger" if kind == "configmaps" else "")
    for each in objects:
        each.pop("status", None)
        each["metadata"] = {k: v for k, v in each["metadata"].items() if k in ("name", "labels", "annotations")}
        if kind == "jobs":
            del each["spec"]["selector"]
            for labels in (each["metadata"]["labels"], each["spec"]["template"]["metadata"]["labels"]):
                labels.pop("controller-uid", None)
                labels.pop("batch.kubernetes.io/controller-uid", None)
    return objects


@pytest.mark.parametrize("order", ["configmaps jobs managedjobs", "managedjobs jobs configmaps"])
def test_a_restore_runs_nothing(ns, operator, executions, order):
    outcomes = {"good": "completed", "bad": "failed"}
    ns.apply(
        managed_job("good", executions.command("good"), executions=executions, rerun="a"),
        managed_job("bad", f"{executions.command('bad')}; exit 3", executions=executions),
    )
    jobs = [job_of(wait_for_state(ns, name, state)) for name, state in outcomes.items()]
    saved = {kind: backup(ns, kind) for kind in order.split()}
    ns.kubectl("delete", "managedjobs", "--all", "--cascade=foreground")
    wait_for(lambda: ns.names("jobs") + ns.names("pods"), until=lambda names: not names)
    ns.kubectl("delete", "configmaps", "--selector", "jobledger.dev/ledger")

    for kind, objects in saved.items():
        ns.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        operator.catch_up(ns)
        if kind == "managedjobs" and order.endswith("configmaps"):
            wait_for_state(ns, "good", "error", reason="LedgerMissing")

    assert [job_of(wait_for_state(ns, name, state)) for name, state in outcomes.items()] == jobs
    for name in jobs:  # The Job controller has seen it too.
        wait_for(lambda name=name: ns.get("job", name)["status"]["conditions"][0]["type"] == "Suspended")
    assert ns.names("jobs") == sorted(jobs)
    assert ns.names("pods") == []
    assert sorted(executions.lines()) == ["bad", "good"]


def test_a_deleted_ledger_reruns_nothing(ns, operator, executions):
    first = managed_job("migrate", f"{executions.command('1')}; {held_until('go')}", executions=executions)
    ns.apply(first)
    wait_for_state(ns, "migrate", "running")
    ns.kubectl("delete", "configmap", "jobledger.migrate", "--wait=false")
    wait_for_runs(ns, "migrate", "running")
    release(ns, executions, "go")
    wait_for_state(ns, "migrate", "completed")
    ns.apply(managed_job("migrate", executions.command("2"), executions=executions))
    done = wait_for_state(ns, "migrate", "completed")

    ns.kubectl("delete", "job", job_of(done))
    ns.kubectl("delete", "configmap", "jobledger.migrate", "--wait=false")
    wait_for_runs(ns, "migrate", "completed", "completed")
    assert ledger(ns, "migrate")["job"] == job_of(done)
    ns.apply(first)
    wait_for_state(ns, "migrate", "skipped")
    assert executions.lines() == ["1", "2"]
