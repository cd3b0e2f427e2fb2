"""`ansibleCallback`: real playbooks in an image that has nothing of jobledger's, read from the resource."""

import json
import re
from datetime import datetime
from unittest.mock import ANY

import yaml

from tests.ansible.fleet import tallied
from tests.live.harness import ROOT, wait_for
from tests.live.operator.harness import held_until, job_of, managed_job, pod_spec, release, wait_for_state

PATIENCE = 240
INVENTORY = """
all:
  vars: {ansible_connection: local, ansible_python_interpreter: /usr/bin/python3, ansible_pipelining: true}
  hosts:
    same: {}
    altered: {kubernetes_io_hostname: node-2}
    broken: {}
    gone: {ansible_pipelining: false, ansible_remote_tmp: /dev/null/tmp}
"""
SITE = f"""
- hosts: all
  gather_facts: false
  tasks:
    - name: Check
      shell: host={{{{ inventory_hostname }}}}; echo password=planted; echo on $host >&2; test $host != broken
      changed_when: inventory_hostname == 'altered'
    - name: Hold
      raw: {held_until("go")}
      changed_when: false
"""
FLAKY = """
- hosts: same
  gather_facts: false
  tasks:
    - block:
        - {name: Try, raw: test $(wc -l </executions/log) != 1}
      rescue:
        - {name: Recover, raw: "true"}
"""


def playbook_job(ns, executions, script, **spec):
    files = {"inventory.yaml": INVENTORY, "site.yaml": SITE, "flaky.yaml": FLAKY, "unsound.yaml": "- {"}
    # With its own path for callbacks, Ansible does not look where ours is mounted as one.
    files["ansible.cfg"] = "[defaults]\ninventory = inventory.yaml\ncallback_plugins = theirs\n"
    ns.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": files})
    resource = managed_job("site", script, executions=executions, ansibleCallback=True, **spec)
    pod = pod_spec(resource)
    pod["volumes"].append({"name": "files", "configMap": {"name": "files"}})
    (main,) = pod["containers"]
    main["volumeMounts"].append({"name": "files", "mountPath": "/files"})
    main |= {"image": "localhost/ansible:1", "env": [{"name": "ANSIBLE_CONFIG", "value": "/files/ansible.cfg"}]}
    return resource


def wait_for_status(ns, until):
    return wait_for(lambda: ns.get("managedjob", "site")["status"], PATIENCE, until=until)


def rights(ns, account):
    listing = ns.kubectl("auth", "can-i", "--list", f"--as=system:serviceaccount:{ns.name}:{account}").stdout
    return {" ".join(line.split()) for line in listing.splitlines()}


def test_the_example_reports_what_the_docs_say_under_the_restricted_policy(operator, ns):
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    ns.kubectl("apply", "--kustomize", ROOT / "examples/playbook")
    status = wait_for_state(ns, "site", "completed", PATIENCE)
    (shown,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/playbooks.md").read_text())
    for field, parts in yaml.safe_load(shown).items():
        assert {key: status[field][key] for key in parts} == parts
    assert "jobledger" not in ns.logs(f"job/{job_of(status)}")


def test_each_host_is_reported_as_it_goes_and_kept_until_it_runs_again(operator, ns, executions):
    def run(arguments):
        ns.apply(playbook_job(ns, executions, f"ansible-playbook /files/{arguments}"))

    run("site.yaml")
    during = wait_for_status(ns, lambda status: len(status["hostConfigStatus"]) == 4)
    assert (during["ansibleReport"]["state"], during["ansibleSummary"]["failures"]) == ("Running", {"broken": 1})
    assert "completion_timestamp" not in during["ansibleSummary"]
    account = ns.get("job", job_of(during))["spec"]["template"]["spec"]["serviceAccountName"]
    assert rights(ns, account) - rights(ns, "default") == {"configmaps [] [jobledger-record.site] [get patch]"}

    release(ns, executions, "go")
    first = wait_for_state(ns, "site", "failed", PATIENCE)
    fine = {"status": "Successful", "stdout": "password=***"}
    held = {"Hold": {"status": "Successful"}}
    assert first["hostConfigStatus"] == {
        "same": {"Check": fine | {"stderr": "on same"}} | held,
        "node-2": {"Check": fine | {"stderr": "on altered", "changed": True}} | held,
        "broken": {"Check": fine | {"status": "Failed", "stderr": "on broken", "msg": "non-zero return code"}},
        "gone": {"Check": {"status": "Unreachable", "msg": ANY}},
    }
    counts = {"ok": {"same": 2, "node-2": 2}, "changed": {"node-2": 1}, "failures": {"broken": 1}}
    assert first["ansibleSummary"].items() >= (counts | {"unreachable": {"gone": 1}}).items()
    assert datetime.fromisoformat(first["ansibleSummary"]["completion_timestamp"]) >= datetime.fromisoformat(
        first["lastRun"]
    )
    assert "planted" not in json.dumps(ns.get("configmap", "jobledger-record.site"))

    run("flaky.yaml")
    second = wait_for_state(ns, "site", "completed", PATIENCE)
    tried = {"Try": {"status": "Successful", "changed": True}}
    assert second["hostConfigStatus"] == first["hostConfigStatus"] | {"same": tried}
    assert (second["ansibleSummary"]["ok"], second["ansibleSummary"]["failures"]) == ({"same": 1}, {})

    run("unsound.yaml")
    dead = wait_for_state(ns, "site", "failed", PATIENCE)
    assert (dead["ansibleReport"]["state"], "ansibleSummary" in dead) == ("Missing", False)
    assert dead["hostConfigStatus"] == second["hostConfigStatus"]

    # The API server's word on the largest status: it is taken, stays far from the limit, and is written once.
    fleet = tallied(dead["k8sJob"]["uid"], 1000, 50, lambda *_: {"status": "Successful", "stdout": "<é>"})
    ns.kubectl(
        *("patch", "configmap", "jobledger-record.site", "--patch-file=/dev/stdin"),
        stdin=json.dumps({"data": {"play.json": fleet}}),
    )
    large = wait_for_status(ns, lambda status: status["ansibleReport"]["omittedTasks"])
    assert large["hostConfigStatus"]["broken"] == first["hostConfigStatus"]["broken"]
    path = f"/apis/jobledger.dev/v1alpha1/namespaces/{ns.name}/managedjobs/site"
    stored = ns.kubectl("get", "--raw", path).stdout
    assert len(stored.encode()) < 420 * 1024
    operator.catch_up(ns)
    assert ns.kubectl("get", "--raw", path).stdout == stored


def test_a_rescued_run_does_not_count_towards_repeat(operator, ns, executions):
    script = f"{executions.command()}; test $(wc -l </executions/log) = 1 || {held_until('go')}"
    repeat = {"period": "500ms", "iterations": 1}
    ns.apply(playbook_job(ns, executions, f"{script}; ansible-playbook /files/flaky.yaml", repeat=repeat))
    wait_for(executions.count, PATIENCE, until=lambda count: count == 2)
    second = wait_for_status(ns, lambda status: status["ansibleReport"]["state"] == "Waiting")
    assert second["reconcileStatus"]["completed_iterations"] == 0
    assert second["hostConfigStatus"]["same"]["Try"]["status"] == "Rescued"

    release(ns, executions, "go")
    done = wait_for_state(ns, "site", "completed", PATIENCE, ready=True)
    assert (done["reconcileStatus"]["completed_iterations"], list(done["hostConfigStatus"]["same"])) == (1, ["Try"])
    assert [ns.wait_for_job(name) for name in ns.names("jobs")] == ["Complete", "Complete"]
    assert executions.count() == 2


def test_a_pods_own_account_serves_playbooks_that_run_side_by_side_at_a_bounded_rate(
    operator, ns, executions, embedded
):
    tasks = json.dumps([{"hosts": "same", "gather_facts": False, "tasks": [{"name": "Tick", "raw": "sleep 0.1"}] * 30}])
    resource = playbook_job(ns, executions, f"echo '{tasks}' >/tmp/ticks.yaml; ansible-playbook /tmp/ticks.yaml")
    pod = pod_spec(resource)
    pod["containers"].append(pod["containers"][0] | {"name": "twin"})
    pod |= {"serviceAccountName": "theirs", "automountServiceAccountToken": False}
    ns.kubectl("create", "serviceaccount", "theirs")
    ns.apply(resource)
    status = wait_for_state(ns, "site", "completed", PATIENCE)
    assert (status["ansibleSummary"]["ok"], len(status["hostConfigStatus"]["same"])) == ({"same": 60}, 60)
    assert ns.names("serviceaccounts") == ["default", "theirs"]

    requests = embedded.requests(ns.name, "theirs")
    asked = {(each["verb"], each["objectRef"]["name"]) for each in requests}
    assert asked == {("get", "jobledger-record.site"), ("patch", "jobledger-record.site")}
    writes = [each for each in requests if (each["verb"], each["responseStatus"]["code"]) == ("patch", 200)]
    times = sorted(datetime.fromisoformat(each["requestReceivedTimestamp"]) for each in writes)
    # Each of the two writes at its start, every 2 s at most, and at its end.
    assert 2 < len(writes) <= 2 * ((times[-1] - times[0]).total_seconds() / 2 + 2)
