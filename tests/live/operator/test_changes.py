"""A run as its owner sees it, and what a change does to one that is under way."""

import re

from tests.live.harness import Executions, Object, wait_for
from tests.live.operator.harness import (
    held_until,
    job_of,
    ledger,
    managed_job,
    pod_spec,
    release,
    wait_for_runs,
    wait_for_state,
)


def version(number: int, executions: Executions, **spec: str) -> Object:
    """It runs until the gate `go` opens, even if it is told to stop."""
    start, term, end = (executions.command(f"{word} {number}") for word in ("start", "term", "end"))
    resource = managed_job("migrate", f'trap "{term}" TERM; {start}; {held_until("go")}; {end}', executions=executions)
    pod_spec(resource)["terminationGracePeriodSeconds"] = 120
    resource["spec"] |= spec
    return resource


def test_a_run_is_named_stamped_and_described(ns, operator, executions):
    resource = managed_job("migrate", f"{held_until('go')}; echo no such table; exit 3", executions=executions)
    resource["spec"]["jobTemplate"]["metadata"] = {"generateName": "schema-", "labels": {"team": "shop"}}
    ns.apply(resource)
    running = wait_for_state(ns, "migrate", "running", ready=False, upToDate=True)
    name = job_of(running)
    job = ns.get("job", name)
    assert re.fullmatch("schema-[0-9a-f]{8}", name)
    assert job["metadata"]["annotations"]["jobledger.dev/hash"] == running["hash"]
    assert {"team", "jobledger.dev/version"} <= set(job["metadata"]["labels"])
    assert [container["name"] for container in job["spec"]["template"]["spec"]["containers"]] == [name]
    assert len(ns.names("pods", "jobledger.dev/stem=migrate")) == 1
    assert running["k8sJob"] == {
        "created": True,
        "namespacedName": f"{ns.name}/{name}",
        "uid": job["metadata"]["uid"],
        "message": f"Job {name} is already running; see: kubectl logs -n {ns.name} -f job/{name}",
    }

    release(ns, executions, "go")
    failed = wait_for_state(ns, "migrate", "failed", exitCode=3, ready=False)
    assert failed["k8sJob"]["message"].startswith(f"Job {name} has ended: failed, container {name} exited with code 3")
    assert [each["type"] for each in failed["conditions"] if each["status"] == "True"] == ["Stalled"]
    assert ledger(ns, "migrate")["message"].endswith("\nno such table")

    header, row = (line.split() for line in ns.kubectl("get", "mj").stdout.splitlines())
    assert header == ["NAME", "STATE", "READY", "HASH", "REASON", "AGE"]
    assert row[:5] == ["migrate", "failed", "False", failed["hash"], "Error"]

    def events() -> set[tuple[str, str]]:
        return {(e["type"], e["reason"]) for e in ns.items("events") if e["involvedObject"]["kind"] == "ManagedJob"}

    wait_for(events, until=lambda seen: {("Normal", "Running"), ("Warning", "Failed")} <= seen)
    logged = {"level": "info", "message": "run is failed", "namespace": ns.name, "stem": "migrate", "job": name}
    assert any(logged.items() <= entry.items() for entry in operator.logs())


def test_of_three_changes_during_a_run_only_the_newest_runs(ns, operator, executions):
    ns.apply(version(1, executions))
    first = job_of(wait_for_state(ns, "migrate", "running"))
    for number in (2, 3, 4):
        ns.apply(version(number, executions))
        wait_for_state(ns, "migrate", "updating", message=f"next, once Job {first} has ended", upToDate=False)
    release(ns, executions, "go")
    wait_for_state(ns, "migrate", "completed")
    assert executions.lines() == ["start 1", "end 1", "start 4", "end 4"]
    wait_for_runs(ns, "migrate", "completed", "superseded", "superseded", "completed")


def test_replace_waits_until_the_old_pod_is_gone(ns, operator, executions):
    ns.apply(version(1, executions, onChange="Replace"))
    wait_for(executions.lines)
    (pod,) = ns.names("pods")
    ns.apply(version(2, executions, onChange="Replace"))
    wait_for(lambda: executions.count("term 1"))
    wait_for_state(ns, "migrate", "updating", message=f"next, once pod {pod} has ended")
    assert ns.names("jobs") == []

    release(ns, executions, "go")
    wait_for_state(ns, "migrate", "completed")
    assert executions.lines() == ["start 1", "term 1", "end 1", "start 2", "end 2"]
    wait_for_runs(ns, "migrate", "superseded", "completed")


def test_ignore_launches_nothing_more(ns, operator, executions):
    ns.apply(version(1, executions, onChange="Ignore"))
    wait_for_state(ns, "migrate", "running")
    ns.apply(version(2, executions, onChange="Ignore"))
    wait_for_state(ns, "migrate", "updating", reason="Ignored", ready=False)
    release(ns, executions, "go")
    wait_for_state(ns, "migrate", "skipped", reason="Ignored", ready=True)
    assert len(ns.names("jobs")) == 1
    assert executions.lines() == ["start 1", "end 1"]


def test_a_job_deleted_mid_run_is_lost_and_stays_so(ns, operator, executions):
    ns.apply(managed_job("migrate", f"{executions.command()}; {held_until('never')}", executions=executions))
    name = job_of(wait_for_state(ns, "migrate", "running"))
    wait_for(executions.lines)
    ns.kubectl("delete", "job", name)
    wait_for(lambda: ns.names("pods"), until=lambda names: not names)
    operator.catch_up(ns)
    wait_for_state(ns, "migrate", "lost", reason="Deleted", ready=False)
    assert (ns.names("jobs"), executions.count()) == ([], 1)
