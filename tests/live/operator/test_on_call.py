"""cancel, resolve, forget and approve, with real Helm and real pods."""

import json
import sys

import pytest

from tests.live.commands import jobledger
from tests.live.harness import ROOT, run, wait_for
from tests.live.operator.harness import job_policy, ledger, managed_job, wait_for_runs, wait_for_state
from tests.live.operator.story import STEM, Version, failed, ok

A, B = Version("A"), Version("B")
OLD_GATE = """
import sys
from jobledger.kube.client import Client
from jobledger.kube.connection import connect
from jobledger_hooks.gate import await_version
client = Client(connect())
client.namespace = sys.argv[1]
print(await_version(client, *sys.argv[2:], 0).answer)
"""


def as_user(helm, user, *arguments, check=True):
    return run("jobledger", *arguments, check=check, env=helm.env | {"HELM_KUBEASUSER": user})


def bind(ns, user, *roles):
    for role in roles:
        ns.kubectl("create", "rolebinding", f"{user}-{role}", f"--clusterrole={role}", f"--user={user}")
    wait_for(lambda: ns.kubectl("auth", "can-i", "list", "managedjobs", f"--as={user}"))


@pytest.fixture
def roles(ns, operator):
    """What the chart gives a cluster's users, under a name of this test's own. Returns the approver's role."""
    shown = ("--show-only=templates/rbac-users.yaml", "--show-only=templates/approvals.yaml")
    manifests = run("helm4", "template", "roles", ROOT / "chart", "--namespace", ns.name, *shown).stdout
    ns.apply(manifests)
    yield f"roles-jobledger-{ns.name}.approver"
    ns.kubectl("delete", "--filename=-", "--wait=false", stdin=manifests)


def test_cancel_then_resolve_under_a_gate_of_the_first_release(operator, ns, executions, helm4, earlier, roles):
    def old_gate():
        environment = helm4.env | earlier.env
        return run(sys.executable, "-P", "-c", OLD_GATE, ns.name, STEM, "a", env=environment).stdout.split()[-1]

    bind(ns, "reader", "view")
    bind(ns, "on-call", "edit")
    ns.apply(
        managed_job(
            STEM,
            f"echo locking orders; while true; do {executions.command()}; sleep 0.1; done",
            executions=executions,
            hash="a",
        )
    )
    wait_for(executions.count)
    assert "forbidden" in as_user(helm4, "reader", "cancel", STEM, "--yes", check=False).stderr.lower()
    assert "jobledger cancel" in jobledger(helm4, "delete", STEM, check=False).stderr

    as_user(helm4, "on-call", "cancel", STEM, "--yes", "--reason=it locks orders")
    written = executions.count()
    operator.restart()
    assert wait_for_state(ns, STEM, "failed")["message"].count("cancelled by on-call: it locks orders") == 1
    assert (old_gate(), executions.count()) == ("fail", written)
    assert (ns.names("pods"), jobledger(helm4, "logs", STEM).stdout) == ([], "locking orders\n")
    assert jobledger(helm4, "history", STEM).stdout.split()[-5:] == ["cancel", "on-call", "it", "locks", "orders"]

    assert as_user(helm4, "reader", "resolve", STEM, "--yes", check=False).returncode == 1
    as_user(helm4, "on-call", "resolve", STEM, "--yes")
    assert old_gate() == "open"
    for command in (["forget", STEM, "--hash=a"], ["approve", STEM, "--hash=b"]):
        assert "forbidden" in as_user(helm4, "reader", *command, "--yes", check=False).stderr.lower()
    wait_for_state(ns, STEM, "skipped", reason="Resolved")
    assert executions.count() == written


@pytest.mark.parametrize(("kind", "helm"), [("story", 3), ("hook_story", 4)], indirect=["helm"])
def test_resolve_passes_the_next_deploy_and_forget_runs_it_again(kind, helm, operator, ns, request):
    story = request.getfixturevalue(kind)
    ns.apply(job_policy(run="once"))
    story.passes(A)
    story.fails(B)
    version = ledger(ns, STEM)["hash"]
    jobledger(helm, "resolve", STEM, "--yes")
    story.passes(B)
    story.passes(A)
    assert story.runs() == [ok(A), failed(B)]
    story.steer("fail", B, on=False)
    jobledger(helm, "forget", STEM, f"--hash={version}", "--yes")
    story.passes(B)
    assert story.runs() == [ok(A), failed(B), ok(B)]


@pytest.mark.parametrize(("kind", "helm"), [("story", 4), ("hook_story", 3)], indirect=["helm"])
def test_a_version_is_held_until_someone_who_may_approves_it(kind, helm, operator, ns, roles, request):
    story, values = request.getfixturevalue(kind), {"annotations": {"jobledger.dev/approval": "required"}}
    bind(ns, "deployer", "admin")
    bind(ns, "dba", "view", roles)
    with story.deploying(A, **values) as deploy:
        version = wait_for_runs(ns, STEM, "waiting")["hash"]
        assert "forbidden" in as_user(helm, "deployer", "approve", STEM, "--yes", check=False).stderr.lower()
        forged = {"apiVersion": "jobledger.dev/v1alpha1", "kind": "JobApproval", "metadata": {"name": STEM}}
        forged["spec"] = {"hash": version, "by": "someone else"}
        trial = ("create", "--filename=-", "--as=dba", "--dry-run=server")
        wait_for(lambda: "your own name, dba" in ns.kubectl(*trial, stdin=json.dumps(forged), check=False).stderr)
        assert (story.runs(), deploy.has_ended()) == ([], False)
        as_user(helm, "dba", "approve", STEM, "--yes", "--reason=reviewed")
        assert deploy.finish() == 0
    with story.deploying(B, **values):
        wait_for_runs(ns, STEM, "completed", "waiting")
    assert story.runs() == [ok(A)]
    assert jobledger(helm, "history", STEM).stdout.split()[-4:] == [version, "approve", "dba", "reviewed"]
