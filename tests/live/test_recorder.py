"""The recorder in real hooks under Helm 4. Ledgers are read once Helm has returned and the Job is gone."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path

import pytest
import yaml

from jobledger.core.ledger import Ledger, Run, State
from jobledger.kube import ledgers
from jobledger.kube.client import Client
from jobledger.kube.connection import connect
from jobledger.kube.errors import Conflict
from tests.live.harness import BUSYBOX, IMAGE, NOSHELL, Executions, Helm, Namespace, Object, run, wait_for
from tests.live.hooks import Hooks, hook
from tests.live.plugin import Plugin

COMPLETED = ("completed", "0", "Completed")
UNTIL_STOPPED = "trap 'exit 0' TERM; while :; do sleep 0.2; done"


@pytest.fixture
def hooks(ns: Namespace, helm4: Helm, plugin: Plugin, tmp_path: Path) -> Hooks:
    return Hooks(ns, helm4, plugin, tmp_path / "chart")


def rendered(manifest: Object) -> list[Object]:
    """The hook's access and then the hook, for tests that must come between the renderer and the cluster."""
    stream = run("jobledger-postrender", "--record", f"--image={IMAGE}", stdin=yaml.safe_dump(manifest)).stdout
    return sorted(filter(None, yaml.safe_load_all(stream)), key=lambda each: each["kind"] == "Job")


def recorder_exit(ns: Namespace) -> tuple[int, int]:
    (pod,) = ns.items("pods")
    status = pod["status"]["initContainerStatuses"][0]
    return status["state"]["terminated"]["exitCode"], status["restartCount"]


def test_a_failed_hook_is_explained_and_its_fix_joins_the_history(hooks: Hooks) -> None:
    script = "exec >&2; seq 100; echo connecting with password=hunter2; echo no such table; exit 3"
    hooks.deploy(hook("migrate", script), passes=False)
    failed = hooks.ledger("migrate")
    assert hooks.outcome("migrate") == ("failed", "3", "Error")
    summary, *log = failed["message"].split("\n")
    assert summary == "container migrate exited with code 3 (1 failed attempt)"
    assert log[-3:] == ["100", "connecting with password=***", "no such table"]
    assert len(log) == 40
    assert "hunter2" not in json.dumps(failed)
    assert (failed["format"], failed["job"]) == ("1", "migrate")
    assert datetime.fromisoformat(failed["startedAt"]) <= datetime.fromisoformat(failed["finishedAt"])

    hooks.deploy(hook("migrate", "true"), passes=True)
    assert hooks.outcome("migrate") == COMPLETED
    assert [run["state"] for run in hooks.runs("migrate")] == ["failed", "completed"]
    versions = json.loads(hooks.ledger("migrate")["memory.json"])["versions"]
    assert versions == {failed["hash"]: "failed", hooks.ledger("migrate")["hash"]: "completed"}

    hooks.helm("uninstall", "shop")
    assert hooks.outcome("migrate") == COMPLETED


def test_a_restricted_pod_with_no_shell_and_no_token(hooks: Hooks, ns: Namespace) -> None:
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    user = {"runAsUser": 1000710000, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    locked = hook(
        "locked",
        "",
        image=NOSHELL,
        command=["cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"],
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        pod={"securityContext": user, "automountServiceAccountToken": False},
    )
    hooks.deploy(locked, passes=False)
    assert hooks.outcome("locked") == ("failed", "1", "Error")
    assert "No such file or directory" in hooks.ledger("locked")["message"]


def test_a_hook_that_runs_out_of_memory(hooks: Hooks) -> None:
    # The pause lets the runtime subscribe to OOM events.
    script = "sleep 2; exec dd if=/dev/zero of=/dev/null bs=128M count=1"
    hooks.deploy(hook("greedy", script, resources={"limits": {"memory": "32Mi"}}), passes=False)
    assert hooks.outcome("greedy") == ("failed", "137", "OOMKilled")


def test_a_failing_init_container(hooks: Hooks) -> None:
    init = {"name": "prepare", "image": BUSYBOX, "command": ["sh", "-c", "echo no database; exit 4"]}
    hooks.deploy(hook("migrate", "true", pod={"initContainers": [init]}), passes=False)
    assert hooks.outcome("migrate") == ("failed", "4", "Error")
    message = "init container prepare exited with code 4 (1 failed attempt)\nno database"
    assert hooks.ledger("migrate")["message"] == message


@pytest.mark.parametrize(
    ("second_code", "outcome", "message"),
    [
        (0, COMPLETED, "completed after 1 failed attempt"),
        (6, ("failed", "6", "Error"), "container retry exited with code 6 (2 failed attempts)\nsecond"),
    ],
    ids=["then-succeeds", "then-fails"],
)
def test_a_second_pod(hooks: Hooks, executions: Executions, second_code: int, outcome: tuple, message: str) -> None:
    script = f"[ -s /executions/log ] && echo second && exit {second_code}; {executions.command()}; echo first; exit 5"
    hooks.deploy(hook("retry", script, spec={"backoffLimit": 1}, executions=executions), passes=not second_code)
    assert (hooks.outcome("retry"), hooks.ledger("retry")["message"]) == (outcome, message)
    (only,) = hooks.runs("retry")
    assert [attempt["exitCode"] for attempt in only["attempts"]] == [5, second_code]
    assert only["attempts"][0]["log"] == "first"


def test_restarts_in_place(hooks: Hooks, executions: Executions) -> None:
    in_place = {"restartPolicy": "OnFailure"}
    script = f"[ -s /executions/log ] && exit 0; {executions.command()}; exit 5"
    recovers = hook("a-recovers", script, spec={"backoffLimit": 3}, pod=in_place, executions=executions)
    gives_up = hook("b-gives-up", "echo still broken; exit 7", spec={"backoffLimit": 1}, pod=in_place)
    hooks.deploy(recovers, gives_up, passes=False)
    assert hooks.outcome("a-recovers") == COMPLETED
    assert hooks.ledger("a-recovers")["message"] == "completed after 1 failed attempt"
    assert hooks.outcome("b-gives-up") == ("failed", "7", "Error")
    assert hooks.ledger("b-gives-up")["message"].endswith("\nstill broken")


def test_exiting_0_when_the_deadline_strikes_is_a_failure(hooks: Hooks) -> None:
    hooks.deploy(hook("slow", UNTIL_STOPPED, spec={"activeDeadlineSeconds": 25}), passes=False)
    assert hooks.outcome("slow") == ("failed", "", "DeadlineExceeded")


def test_exiting_0_when_the_kubelet_stops_the_pod_is_no_success(hooks: Hooks) -> None:
    hooks.deploy(hook("slow", UNTIL_STOPPED, pod={"activeDeadlineSeconds": 25}), passes=False)
    assert hooks.ledger("slow")["state"] == "lost"


def test_a_chart_test_runs_when_picked_by_name(hooks: Hooks) -> None:
    smoke = hook("smoke", "true")
    smoke["metadata"]["annotations"]["helm.sh/hook"] = "test"
    hooks.deploy(smoke, passes=True)
    hooks.helm("test", "shop", "--filter=name=smoke", "--timeout=200s")
    assert hooks.outcome("smoke") == COMPLETED


def test_a_sibling_that_is_stopped_does_not_hide_the_failure(hooks: Hooks, executions: Executions) -> None:
    first_fails = "until [ -s /executions/log ]; do sleep 0.2; done; echo broken; exit 3"
    script = f"if [ $JOB_COMPLETION_INDEX = 0 ]; then {first_fails}; fi; {executions.command()}; {UNTIL_STOPPED}"
    spec = {"completions": 2, "parallelism": 2, "completionMode": "Indexed"}
    hooks.deploy(hook("pair", script, spec=spec, executions=executions), passes=False)
    assert hooks.outcome("pair") == ("failed", "3", "Error")


def test_a_deleted_job_is_lost_even_if_it_exits_0(ns: Namespace) -> None:
    def state() -> str:
        return ns.get("configmap", "jobledger.endless")["data"]["state"]

    ns.apply(*rendered(hook("endless", UNTIL_STOPPED)))
    wait_for(state, until=lambda seen: seen == "running")
    ns.kubectl("delete", "job/endless", "--cascade=foreground", "--timeout=200s")
    assert state() == "lost"


def test_a_pod_keeps_its_account_and_tails_can_be_switched_off(hooks: Hooks, ns: Namespace) -> None:
    ns.kubectl("create", "serviceaccount", "migrator")
    private = hook("private", "echo card 4111; exit 3", pod={"serviceAccountName": "migrator"})
    hooks.deploy(private, passes=False, options=("--log-tail=false", "--release=shop"))
    assert hooks.ledger("private")["message"] == "container private exited with code 3 (1 failed attempt)"
    assert "card" not in json.dumps(hooks.ledger("private"))
    assert ns.names("serviceaccounts") == ["default", "migrator"]
    assert ns.names("configmaps", "jobledger.dev/ledger,app.kubernetes.io/instance=shop") == ["jobledger.private"]


def test_a_foreign_config_map_stays_untouched_and_rights_stay_narrow(hooks: Hooks, ns: Namespace) -> None:
    def rights(account: str) -> set[str]:
        listing = ns.kubectl("auth", "can-i", "--list", f"--as=system:serviceaccount:{ns.name}:{account}").stdout
        return {" ".join(line.split()) for line in listing.splitlines()}

    ns.kubectl("create", "configmap", "jobledger.taken", "--from-literal=state=mine")
    foreign, before = ns.get("configmap", "jobledger.taken"), rights("default")
    hooks.deploy(hook("taken", "true"), passes=True)
    assert ns.get("configmap", "jobledger.taken") == foreign

    assert rights("default") == before
    granted = {"pods [] [] [get]", "configmaps [] [jobledger.taken] [get create patch update]"}
    assert rights("jobledger-recorder.taken") - before == granted
    other = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "jobledger.other"}})
    as_recorder = f"--as=system:serviceaccount:{ns.name}:jobledger-recorder.taken"
    for verb in (["create"], ["apply", "--server-side"]):
        assert "forbidden" in ns.kubectl(*verb, as_recorder, "--filename=-", stdin=other, check=False).stderr


def test_a_recorder_without_rights_says_so_and_lets_the_hook_finish(ns: Namespace) -> None:
    ns.apply(*(each for each in rendered(hook("unbound", "true")) if each["kind"] != "RoleBinding"))
    assert ns.wait_for_job("unbound", timeout=200) == "Complete"
    assert recorder_exit(ns) == (0, 0)
    (line,) = ns.logs("job/unbound", "--container=jobledger-recorder").splitlines()
    assert line.startswith("jobledger: not recorded: cannot get Pod")
    assert "forbidden" in line


def test_a_signal_that_comes_before_python_is_not_missed(ns: Namespace) -> None:
    *access, early = rendered(hook("early", "exit 3"))
    recorder = early["spec"]["template"]["spec"]["initContainers"][0]
    # Python starts only once SIGTERM, bit 15 of the mask, is pending.
    hold = 'until grep -q "^ShdPnd:.*4000$" /proc/1/status; do sleep 0.1; done; exec "$0"'
    recorder["command"][-1:-1] = ["bash", "-c", hold]
    ns.apply(*access, early)
    assert ns.wait_for_job("early", timeout=200) == "Failed"
    assert recorder_exit(ns) == (0, 0)
    data = ns.get("configmap", "jobledger.early")["data"]
    assert (data["state"], data["exitCode"]) == ("failed", "3")


def test_concurrent_writers_lose_no_update(ns: Namespace) -> None:
    client = Client(connect(str(ns.cluster.kubeconfig)))
    runs = [Run(uid=f"uid-{number}", hash=f"h{number}", state=State.COMPLETED) for number in range(16)]

    def record(run: Run) -> None:
        ledgers.update(client, ns.name, "jobledger.busy", partial(Ledger.record, run=run))

    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(record, runs))
    stored = json.loads(ns.get("configmap", "jobledger.busy")["data"]["runs.json"])
    assert sorted(each["uid"] for each in stored) == sorted(run.uid for run in runs)


def test_a_write_fails_if_the_config_map_changed_since_it_was_read(ns: Namespace) -> None:
    client = Client(connect(str(ns.cluster.kubeconfig)))
    ledger = Ledger().record(Run(uid="one", state=State.RUNNING))

    absent = ledgers.read(client, ns.name, "jobledger.raced")
    ns.kubectl("create", "configmap", "jobledger.raced", "--from-literal=owner=me")
    with pytest.raises(Conflict):
        ledgers.write(client, absent, ledger)
    assert ns.get("configmap", "jobledger.raced")["data"] == {"owner": "me"}

    stale = ledgers.write(client, ledgers.read(client, ns.name, "jobledger.shared"), Ledger())
    ns.kubectl("annotate", "configmap", "jobledger.shared", "note=kept")
    with pytest.raises(Conflict):
        ledgers.write(client, stale, ledger)
    ledgers.update(client, ns.name, "jobledger.shared", lambda _: ledger)
    after = ns.get("configmap", "jobledger.shared")
    assert (after["data"]["state"], after["metadata"]["annotations"]["note"]) == ("running", "kept")
