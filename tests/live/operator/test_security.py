"""What docs/security.md promises. Resources are written by a user who has no other right.

The recorder, the gate, the callback and the chart's own pods meet the restricted level in their own tests.
"""

import json
from collections.abc import Iterator

import pytest

from tests.live.harness import Namespace, Object, Result, job, wait_for
from tests.live.operator.harness import (
    Operator,
    create_namespaces,
    edit,
    external_service,
    held_until,
    job_of,
    ledger,
    managed_job,
    pod_spec,
    release,
    wait_for_state,
)
from tests.render.support import rendered

YEARLY = {"schedule": "@yearly", "suspend": True}


@pytest.fixture
def author(ns):
    def write(*resources: Object, flags: tuple[str, ...] = (), check: bool = True) -> Result:
        stream = "\n".join(map(json.dumps, resources))
        return ns.kubectl("create", "--as=author", "--filename=-", *flags, stdin=stream, check=check)

    ns.kubectl("create", "role", "author", "--verb=create", "--resource=managedjobs,ansiblejobs")
    ns.kubectl("create", "rolebinding", "author", "--role=author", "--user=author")
    wait_for(lambda: ns.kubectl("auth", "can-i", "create", "ansiblejobs", "--as=author"))
    return write


@pytest.fixture
def neighbours(ns, crds, tmp_path) -> Iterator[tuple[Operator, Namespace]]:
    """An operator that serves `ns` and a second namespace, so that no lack of rights keeps it out of that."""
    (other,) = create_namespaces(ns.cluster, [f"{ns.name}-other"])
    operator = Operator.serving([ns, other], tmp_path)
    yield operator, other
    ns.kubectl("delete", "managedjobs,ansiblejobs,jobs", "--all", "--timeout=120s")
    ns.cluster.kubectl("delete", "namespace", operator.home.name, other.name, "--wait=false")


def config_map(name: str, labels: Object | None = None, **data: str) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels or {}}, "data": data}


def rights(ns: Namespace, account: str) -> set[str]:
    listing = ns.kubectl("auth", "can-i", "--list", f"--as=system:serviceaccount:{ns.name}:{account}").stdout
    return {" ".join(line.split()) for line in listing.splitlines()}


def test_a_resource_stays_in_its_namespace_and_under_its_policies(embedded, ns, neighbours, author):
    operator, other = neighbours
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    other.apply(external_service("db"))
    other.kubectl("create", "secret", "generic", "awx", "--from-literal=host=h", "--from-literal=token=t")
    anchor = ns.get("configmap", "kube-root-ca.crt")["metadata"]
    chosen = {
        "namespace": other.name,
        "name": "chosen",
        "finalizers": ["example.com/chosen"],
        "ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "chosen", "uid": anchor["uid"]}],
        "labels": {"jobledger.dev/stem": "chosen"},
        "annotations": {f"jobledger.dev/{key}": "chosen" for key in ("stem", "hash", "epoch", "turn", "sealed")},
    }
    astray, yearly = managed_job("astray", "true"), managed_job("yearly", "true", **YEARLY)
    astray["spec"]["jobTemplate"]["metadata"] = yearly["spec"]["jobTemplate"]["metadata"] = chosen
    astray["spec"]["jobTemplate"]["spec"]["suspend"] = True
    privileged = managed_job("privileged", "true")
    pod_spec(privileged)["containers"][0]["securityContext"] = {"privileged": True}
    runner = managed_job("runner", "") | {"kind": "AnsibleJob"}
    runner["spec"] = {"connection_secret": "awx", "job_template_name": "Deploy"}
    author(astray, yearly, privileged, runner)

    by_path = managed_job("waiter", "true", after=[{"kind": "Service", "name": f"../../{other.name}/services/db"}])
    assert "spec.after[0].name" in author(by_path, check=False).stderr
    by_field = managed_job("waiter", "true", after=[{"kind": "Service", "name": "db", "namespace": other.name}])
    assert 'unknown field "spec.after[0].namespace"' in author(by_field, check=False).stderr
    author(by_field, flags=("--validate=false",))
    wait_for_state(ns, "waiter", "waiting", message="missing: Service db")

    run = ns.get("job", job_of(wait_for_state(ns, "astray", "pending", reason="Suspended")))["metadata"]
    wait_for_state(ns, "yearly", "pending", reason="Scheduled")
    schedule = ns.get("cronjob", "yearly")
    for metadata in (run, schedule["metadata"], schedule["spec"]["jobTemplate"]["metadata"]):
        assert "chosen" not in json.dumps(metadata)

    assert "violates PodSecurity" in wait_for_state(ns, "privileged", "failing")["message"]
    # The runner's pod is admitted, and finds no Secret of that name.
    wait_for(lambda: ns.get("ansiblejob", "runner")["status"]["message"], until=lambda m: '"awx" not found' in m)
    assert [name.partition("-")[0] for name in ns.names("pods")] == ["runner"]
    _, stand_in = rendered([job("migrate", "true")], "--managed")
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": stand_in["spec"]["template"]["spec"]}
    ns.kubectl("create", "--dry-run=server", "--filename=-", stdin=json.dumps(pod))

    # An Event may name any UID. One from next door says nothing about this Job; one from here does.
    for place, name in ((other, "astray"), (ns, "privileged")):
        uid = ns.get("managedjob", name)["status"]["k8sJob"]["uid"]
        about = {"kind": "Job", "namespace": place.name, "name": "any", "uid": uid}
        event = {"reason": "FailedCreate", "message": "hearsay", "lastTimestamp": "2100-01-01T00:00:00Z"}
        place.apply({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": about} | event)
    wait_for(lambda: ledger(ns, "privileged")["message"], until=lambda message: "hearsay" in message)
    edit(ns, "astray", historyLimit=2)
    assert "hearsay" not in json.dumps(wait_for_state(ns, "astray", "pending"))

    requests = embedded.requests(operator.home.name, "jobledger")
    touched = {each["objectRef"]["namespace"] for each in requests if each["verb"] not in ("list", "watch")}
    assert touched == {ns.name, operator.home.name}
    as_operator = f"--as=system:serviceaccount:{operator.home.name}:jobledger"
    other.kubectl("get", "configmaps", as_operator)
    for request in (["secret/awx"], ["secrets"], ["--raw", f"/api/v1/namespaces/{other.name}/secrets?watch=1"]):
        assert "Forbidden" in other.kubectl("get", *request, as_operator, check=False).stderr


def test_other_peoples_jobs_are_neither_stopped_nor_read(ns, operator, author, executions):
    say = "echo private | tee /dev/termination-log"
    ns.apply(job("backup", held_until("go"), executions=executions), job("payroll", say), job("abandoned", say))
    long_name = "report-" * 8 + "yearly"
    author(managed_job(long_name, "true", **YEARLY))
    for name in ("payroll", "abandoned"):
        ns.wait_for_job(name)
    theirs = {name: ns.get("job", name)["metadata"] for name in ("backup", "payroll", "abandoned")}
    ns.kubectl("delete", "job/abandoned", "--cascade=orphan")
    wait_for_state(ns, long_name, "pending", reason="Scheduled")
    (schedule,) = ns.items("cronjobs")

    # By taking their names, or their pods.
    adopter = managed_job("adopter", "true")
    adopter["spec"]["jobTemplate"]["spec"] |= {
        "manualSelector": True,
        "selector": {"matchLabels": {"job-name": "abandoned"}},
    }
    adopter["spec"]["jobTemplate"]["spec"]["template"]["metadata"] = {"labels": {"job-name": "abandoned"}}
    cut_name = schedule["metadata"]["name"]
    author(
        managed_job("backup", "true", onChange="Replace", historyLimit=0),
        managed_job("payroll", "echo mine", historyLimit=1),
        managed_job(cut_name, "false", schedule="@monthly", suspend=True),
        adopter,
    )
    wait_for_state(ns, "backup", "updating", reason="Queued")
    assert "already exists" in wait_for_state(ns, cut_name, "error")["message"]
    assert ns.items("cronjobs") == [schedule]
    wait_for_state(ns, "adopter", "completed")
    wait_for_state(ns, "payroll", "completed")

    # By writing a ledger, as a recorder's account may: the Job as a run, and its pod as an attempt of one's own run.
    (pod,) = ns.names("pods", "job-name=payroll")
    attempts = [{"pod": pod, "container": "main", "failures": 1, "createdAt": "2100-01-01T00:00:00Z"}]
    (own,) = ledger(ns, "payroll")["runs"]
    forged = {"job": "payroll", "uid": theirs["payroll"]["uid"], "state": "running", "attempts": attempts}
    runs = [forged, own | {"attempts": own["attempts"] + attempts}]
    ns.kubectl("patch", "configmap/jobledger.payroll", "--patch", json.dumps({"data": {"runs.json": json.dumps(runs)}}))
    wait_for(lambda: all(run.get("final") for run in ledger(ns, "payroll")["runs"]))

    operator.catch_up(ns)
    told = json.dumps([ns.items("configmaps"), [each["status"] for each in ns.items("managedjobs")]])
    assert "mine" in told
    assert "private" not in told
    for name in ("backup", "payroll"):
        now = ns.get("job", name)["metadata"]
        assert (now["uid"], now["generation"], now.get("finalizers")) == (theirs[name]["uid"], 1, None)
    release(ns, executions, "go")
    assert ns.wait_for_job("backup") == "Complete"


def test_a_pod_gets_its_own_record_and_nothing_that_bears_our_names(ns, operator, author):
    ns.apply(config_map("jobledger-record.foreign", state="mine"), config_map("jobledger.foreign-ledger", state="mine"))
    before, foreign = rights(ns, "default"), ns.items("configmaps")
    names = ("role", "code", "named", "foreign", "foreign-ledger")
    resources = {name: managed_job(name, "true", ansibleCallback=True, **YEARLY) for name in names}
    pod_spec(resources["named"])["serviceAccountName"] = "theirs"
    author(*resources.values())

    pods = {}
    for name in ("role", "code", "named"):
        wait_for_state(ns, name, "pending", reason="Scheduled")
        pods[name] = pod_spec(ns.get("cronjob", name))
        granted = {f"configmaps [] [jobledger-record.{name}] [get patch]"}
        wait_for(lambda name=name: rights(ns, pods[name]["serviceAccountName"]) - before, until=granted.__eq__)
    assert "already exists" in wait_for_state(ns, "foreign", "error")["message"]
    wait_for_state(ns, "foreign-ledger", "error", reason="UnusableLedger")
    assert [ns.get("configmap", each["metadata"]["name"]) for each in foreign] == foreign
    assert len(ns.names("rolebindings", "!app.kubernetes.io/name")) == len(["author", *pods])

    # Someone puts a wider Role, and other code, where the operator's were.
    account = pods["role"]["serviceAccountName"]
    (code,) = (volume["configMap"]["name"] for volume in pods["code"]["volumes"] if "configMap" in volume)
    ns.kubectl("delete", f"role/{account}", f"rolebinding/{account}", f"configmap/{code}")
    ns.kubectl("create", "role", account, "--verb=get,update", "--resource=configmaps")
    ns.kubectl("create", "configmap", code, "--from-literal=mounted.py=theirs")
    for name, taken in (("role", f"Role {account}"), ("code", f"ConfigMap {code}")):
        edit(ns, name, schedule="@monthly")
        assert taken in wait_for_state(ns, name, "error", reason="NameTaken")["message"]
    assert ns.find("rolebinding", account) is None
    assert rights(ns, "default") == before
