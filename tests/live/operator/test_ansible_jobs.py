"""AnsibleJobs under the real operator, with real runner pods. Launches are counted at the test AWX."""

import json
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from tests.awx import faults
from tests.awx.api import READ_ONLY_TOKEN, TOKEN
from tests.awx.model import FINISHED, STARTED, Template
from tests.awx.proxy import Proxy
from tests.awx.rig import VALUE
from tests.awx.server import Certificate, Server, serving
from tests.live.commands import jobledger
from tests.live.harness import ROOT, Namespace, Object, wait_for
from tests.live.operator.awx import NODE, Site, ansible_job
from tests.live.operator.harness import job_of, wait_for_runs

DONE, RUNNING, ERROR = "completed/successful", "running/running", "failed/error"
OPEN = {"asks": ("variables",)}
ENDLESS = OPEN | {"course": ("running",)}

# As Open Cluster Management writes it for awx-resource-operator, with each of that operator's other fields.
PREDECESSORS = f"""
apiVersion: tower.ansible.com/v1alpha1
kind: AnsibleJob
metadata:
  generateName: prehook-
spec:
  tower_auth_secret: awx
  job_template_name: Prehook
  inventory: Prod
  extra_vars:
    cluster: {{name: east, pin: {VALUE}, nodes: [1, 2], proxy: null, script: $(HOME)}}
  job_tags: a,b
  skip_tags: c
  labels: blue
  job_ttl: 600
  request_timeout: "120"
  runner_image: registry.example.com/ansible/awx-resource-runner
  runner_version: latest
  runner_pull_policy: IfNotPresent
"""


@pytest.fixture
def site(embedded, ns, operator) -> Iterator[Site]:
    ns.cluster.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    with ExitStack() as stack:
        yield Site(ns, operator, stack)


def launches(*servers: Server) -> dict[str, int]:
    return Counter(job.template.name for server in servers for job in server.api.launches())


def launch_of(template: Template) -> str:
    return f"POST .*templates/{template.id}/launch/"


def rights(ns: Namespace, account: str) -> set[str]:
    listed = ns.kubectl("auth", "can-i", "--list", f"--as=system:serviceaccount:{ns.name}:{account}").stdout
    return {" ".join(line.split()) for line in listed.splitlines()}


def stalled(status: Object) -> Object:
    return next(each for each in status["conditions"] if (each["type"], each["status"]) == ("Stalled", "True"))


def test_moving_over_and_everyday_use(site, ns, helm4):
    awx = site.serve()
    awx.api.add("Prehook", asks=("variables", "inventory", "tags", "skip_tags", "labels"), course=("running",), lag=2)
    awx.api.add("Deploy", organization="Dev")
    awx.api.add("Deploy", asks=("variables", "limit"))
    awx.api.add("follower", workflow=True, nodes=(Template("Step", hosts={"db": {"ok": 1}}),), **OPEN)
    awx.api.start(awx.api.add("moved", **OPEN)).finish()
    prod, blue = awx.api.add_named("inventories", "Prod"), awx.api.add_named("labels", "blue")

    manifest = PREDECESSORS.replace("tower.ansible.com", "jobledger.dev")
    hook = ns.kubectl("create", "-f", "-", "-o", "jsonpath={.metadata.name}", stdin=manifest).stdout
    moved = ansible_job("moved")
    moved["metadata"]["labels"] = {"tower_job_id": "41"}
    after = [{"kind": "AnsibleJob", "name": hook}]
    follower = ansible_job("follower", job_template_name=None, workflow_template_name="follower", after=after)
    ns.apply((ROOT / "examples/ansiblejob/deploy.yaml").read_text(), moved, follower)

    seen = site.wait({hook: RUNNING, "deploy": DONE, "moved": DONE, "follower": "waiting/"})
    (job,) = awx.api.launches("Prehook")
    url = f"{awx.url}/#/jobs/playbook/{job.id}"
    assert (seen[hook]["ansibleJobResult"]["url"], seen[hook]["isFinished"]) == (url, False)
    assert seen["moved"]["ansibleJobResult"]["url"].endswith("/41")
    assert launches(awx) == {"Prehook": 1, "Deploy": 1, "moved": 1}
    cluster = {"name": "east", "pin": VALUE, "nodes": [1, 2], "proxy": None, "script": "$(HOME)"}
    assert job.fields.pop("extra_vars")["cluster"] == cluster
    assert job.fields == {"inventory": prod, "labels": [blue], "job_tags": "a,b", "skip_tags": "c"}
    assert [(each.template.organization, each.fields["limit"]) for each in awx.api.launches("Deploy")] == [
        ("Ops", "web")
    ]

    pod = ns.items("pods", f"jobledger.dev/stem={hook}")[0]["spec"]
    own = rights(ns, pod["serviceAccountName"]) - rights(ns, "default")
    assert own == {f"configmaps [] [jobledger-record.{hook}] [get patch]"}

    site.patch(hook, job_tags="edited while it runs")
    site.patch("deploy", extra_vars={"version": "edited"})
    site.patch("moved", rerun="1")
    site.wait({hook: "updating/running", "deploy": "skipped/successful"})
    job.finish()
    waited = jobledger(helm4, "wait", "follower")
    seen = site.wait({hook: "skipped/successful", "moved": DONE, "follower": DONE})
    assert launches(awx) == {"Prehook": 1, "Deploy": 1, "moved": 2, "follower": 1}

    times = {"started": STARTED, "finished": FINISHED, "elapsed": "4.2"}
    result = {"status": "successful", "changed": True, "failed": False, "url": url, **times}
    assert (seen[hook]["ansibleJobResult"], seen[hook]["isFinished"]) == (result, True)
    given = {"secretNamespacedName": f"{ns.name}/awx", "templateName": "Prehook", "inventory": "Prod"}
    assert seen[hook]["k8sJob"]["env"] == given | {"verifySSL": True}
    assert seen[hook]["k8sJob"]["created"]
    assert ns.get("job", job_of(seen[hook]))["spec"]["ttlSecondsAfterFinished"] == 600
    assert ns.get("ansiblejob", hook)["metadata"]["labels"] == {"tower_job_id": str(job.id)}
    assert seen["follower"]["ansibleJobResult"]["changed"] is False

    rerun = jobledger(helm4, "rerun", "deploy", "--force")
    wait_for_runs(ns, "deploy", "completed", "skipped", "completed")
    assert [each.fields["extra_vars"]["version"] for each in awx.api.launches("Deploy")] == ["1.4.2", "edited"]
    rows, logs = jobledger(helm4, "status", "-o", "json"), jobledger(helm4, "logs", "follower")
    kinds = {row["stem"]: (row["kind"], row["state"]) for row in json.loads(rows.stdout)}
    assert (len(kinds), kinds["follower"]) == (4, ("AnsibleJob", "completed"))
    assert f"is successful; see {awx.url}/#/jobs/workflow/" in logs.stdout
    history = jobledger(helm4, "history", hook)
    site.assert_nothing_leaked(*(each.stdout + each.stderr for each in (waited, rerun, rows, logs, history)))


def test_connections_and_each_way_to_fail(site, ns, helm4, tmp_path):
    certificate = Certificate.issue(tmp_path, NODE)
    awx, elsewhere = site.serve(), site.serve("elsewhere")
    gateway = site.serve("gateway", tls=certificate, gateway=True)
    proxy = site.stack.enter_context(serving(Proxy(gateway)))
    unused = site.stack.enter_context(socket.socket())
    unused.bind((NODE, 0))
    site.secret("unreachable", "http://{}:{}".format(*unused.getsockname()))
    site.secret("wrong", awx.url, "planted-token-wrong")
    site.secret("read-only", awx.url, READ_ONLY_TOKEN)
    site.secret("proxied", gateway.url, proxy=proxy.url.replace("//", "//me:planted@"))
    ns.kubectl("create", "configmap", "authority", f"--from-file=ca.crt={certificate.path}")

    for name in ("limited", "read-only", "twin"):
        awx.api.add(name, **OPEN)
    awx.api.add("twin", organization="Dev")
    awx.api.add("survey", survey=[{"variable": "size", "type": "integer", "required": True}], **OPEN)
    awx.api.add("bad-answer", survey=[{"variable": "pin", "type": "integer", "required": True}])
    awx.api.add("fails", course=("failed",), hosts={"db": {"failures": 1}}, **OPEN)
    awx.on(launch_of(awx.api.add("echo", **OPEN)), faults.echo(400, key="detail"))
    awx.on("GET .*name=redirected", faults.redirect(elsewhere.url))
    awx.on("GET .*name=next-link", faults.amend(next=f"{elsewhere.url}/api/v2/job_templates/"))
    gateway.api.add("proxied", slices=2, **OPEN)
    gateway.api.add("unverified", **OPEN)

    refusals = {
        "unreachable": ({"connection_secret": "unreachable"}, "no answer from"),
        "bad-token": ({"connection_secret": "wrong"}, "HTTP 401"),
        "read-only": ({"connection_secret": "read-only"}, "HTTP 403"),
        "untrusted": ({"connection_secret": "gateway"}, "is not trusted"),
        "unknown": ({}, "no job template 'unknown'"),
        "twin": ({}, "several organizations (Dev, Ops)"),
        "survey": ({}, "survey needs size"),
        "bad-answer": ({}, "refuses the value of pin"),
        "limited": ({"limit": "web"}, "would ignore limit"),
        "echo": ({}, "Bearer ***"),
        "redirected": ({}, "gets no token"),
        "next-link": ({}, "gets no token"),
    }
    ns.apply(
        *(ansible_job(name, **spec) for name, (spec, _) in refusals.items()),
        ansible_job("fails"),
        ansible_job("proxied", connection_secret="proxied", ca_bundle={"config_map": "authority"}),
        ansible_job("unverified", connection_secret="gateway", verify_ssl=False),
        ansible_job("no-secret", connection_secret="absent"),
    )
    others = {"fails": "failed/failed", "proxied": DONE, "unverified": DONE, "no-secret": "failing/pending"}
    seen = site.wait(dict.fromkeys(refusals, ERROR) | others)

    assert launches(awx, gateway) == {"fails": 1, "proxied": 1, "unverified": 1}
    for name, (_, words) in refusals.items():
        status = seen[name]
        assert (status["reason"], status["isFinished"], status["errorCount"]) == ("LaunchFailed", True, 1), name
        assert status["ansibleJobResult"] == {"status": "error", "failed": True, "url": ""}, name
        assert words in status["error_message"]
        assert words in stalled(status)["message"]
    assert (seen["fails"]["reason"], stalled(seen["fails"])["reason"]) == ("AwxJobFailed", "Failed")
    assert [seen["fails"]["ansibleJobResult"][key] for key in ("failed", "changed")] == [True, False]
    assert 'secret "absent" not found' in seen["no-secret"]["message"]

    (sliced,) = gateway.api.launches("proxied")
    assert seen["proxied"]["ansibleJobResult"]["url"] == f"{gateway.url}/execution/jobs/workflow/{sliced.id}/output"
    assert seen["unverified"]["k8sJob"]["env"]["verifySSL"] is False
    assert (elsewhere.requests, proxy.tunnels > 0, TOKEN.encode() in proxy.heard) == ([], True, False)

    waited, table = jobledger(helm4, "wait", "limited", check=False), jobledger(helm4, "status")
    assert (waited.returncode, "would ignore limit" in waited.stderr) == (3, True)
    site.assert_nothing_leaked(waited.stdout, waited.stderr, table.stdout)


def test_interruptions_launch_nothing_twice(site, ns):
    awx = site.serve()
    site.secret("uninstalled", awx.url)
    holds = {name: faults.Hold(served=True) for name in ("killed", "killed-unmarked")}
    awx.on(launch_of(awx.api.add("killed", **OPEN)), holds["killed"])
    awx.on(launch_of(awx.api.add("killed-unmarked")), holds["killed-unmarked"])
    awx.on(launch_of(awx.api.add("dropped", **OPEN)), faults.drop(served=True))
    awx.api.add("scheduled", **OPEN)
    for name in ("late", "cancelled", "abandoned", "replaced"):
        awx.api.add(name, **ENDLESS)
    for hold in holds.values():
        site.stack.callback(hold.release)
    ns.apply(
        ansible_job("killed", request_timeout=600),
        ansible_job("killed-unmarked", request_timeout=600, extra_vars=None),
        ansible_job("dropped"),
        ansible_job("late", deadline="15s"),
        ansible_job("cancelled", cancel_on_delete=True, connection_secret="uninstalled"),
        ansible_job("abandoned"),
        ansible_job("replaced", onChange="Replace"),
        ansible_job("scheduled", schedule="@daily", suspend=True),
    )
    for name in ("first", "second"):
        wait_for(lambda name=name: ns.kubectl("create", "job", f"scheduled-{name}", "--from=cronjob/scheduled"))

    for name, hold in holds.items():
        assert hold.reached.wait(300)
        ns.kubectl("delete", "pods", f"--selector=jobledger.dev/stem={name}", "--grace-period=1", "--wait=false")
    site.wait(dict.fromkeys(("cancelled", "abandoned", "replaced"), RUNNING))
    ns.kubectl("delete", "secret/uninstalled", "ansiblejob/cancelled", "ansiblejob/abandoned")
    site.patch("replaced", extra_vars={"version": 2})

    old, new = wait_for(lambda: awx.api.launches("replaced"), 300, until=lambda jobs: len(jobs) == 2)
    assert (old.status, new.fields["extra_vars"]["version"]) == ("canceled", 2)
    assert wait_for_runs(ns, "cancelled", "failed")["reason"] == "Canceled"
    for job in (new, *awx.api.launches("abandoned")):
        assert (job.active, job.cancels) == (True, 0)
        job.finish()
    wait_for_runs(ns, "abandoned", "completed")

    ends = {"killed": DONE, "killed-unmarked": ERROR, "dropped": DONE, "late": "failed/canceled", "replaced": DONE}
    seen = site.wait(ends | {"scheduled": DONE})
    assert (seen["killed"]["errorCount"], seen["late"]["reason"]) == (1, "DeadlineExceeded")
    (orphan,) = awx.api.launches("killed-unmarked")
    assert seen["killed-unmarked"]["reason"] == "OutcomeUnknown"
    assert f"may have been launched as job {orphan.id}" in seen["killed-unmarked"]["error_message"]

    # What that message advises.
    ns.kubectl("label", "ansiblejob", "killed-unmarked", f"tower_job_id={orphan.id}")
    site.patch("killed-unmarked", rerun="1")
    site.wait({"killed-unmarked": DONE})

    assert [ns.wait_for_job(f"scheduled-{name}", 300) for name in ("first", "second")] == ["Complete"] * 2
    once = dict.fromkeys(("killed", "killed-unmarked", "dropped", "late", "cancelled", "abandoned"), 1)
    assert launches(awx) == once | {"replaced": 2, "scheduled": 2}
    assert not any(job.active for job in awx.api.jobs)
    left = wait_for(
        lambda: ns.names("configmaps,serviceaccounts,roles,rolebindings,jobs", "!jobledger.dev/log"),
        until=lambda names: sum("cancelled" in name or "abandoned" in name for name in names) == 2,
    )
    assert {"jobledger.cancelled", "jobledger.abandoned"} < set(left)
    site.assert_nothing_leaked()


def test_it_is_approved_cancelled_in_awx_and_resolved(site, ns, helm4):
    awx = site.serve()
    awx.api.add("deploy", **ENDLESS)
    held = ansible_job("deploy")
    held["metadata"]["annotations"] = {"jobledger.dev/approval": "required"}
    ns.apply(held)
    site.wait({"deploy": "waiting/"})
    jobledger(helm4, "approve", "deploy", "--yes")
    site.wait({"deploy": RUNNING})
    jobledger(helm4, "cancel", "deploy", "--yes")
    assert site.wait({"deploy": "failed/canceled"})["deploy"]["reason"] == "Cancelled"
    jobledger(helm4, "resolve", "deploy", "--yes")
    assert site.wait({"deploy": "skipped/canceled"})["deploy"]["ready"]
    assert launches(awx) == {"deploy": 1}
