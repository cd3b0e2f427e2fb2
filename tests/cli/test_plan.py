"""plan, against the real operator and an API server in memory."""

import json

import pytest

from jobledger.core import keys
from jobledger.kube.kinds import ANSIBLE_JOB, JOB_APPROVAL, MANAGED_JOB
from tests.cli.test_delegated import cli, once, planned, server, settings, shop, stream
from tests.cli.test_offline_plan import APPROVAL, TOKEN, awx
from tests.engine.model import STEM
from tests.operator.delegated import POST, PRE, hook, plain, reading
from tests.render.support import merged, resource, shell

__all__ = ["cli", "once", "server", "shop"]


def managed(version, script="a", annotations=None, **spec):
    template = {"spec": plain(containers=[shell(script)])["spec"]}
    return resource(
        "ManagedJob", STEM, keys.API_VERSION, annotations, spec={"hash": version, "jobTemplate": template} | spec
    )


def deploy(shop, manifest):
    if manifest["kind"] == "Job":
        shop.ask(manifest)
    else:
        shop.put(MANAGED_JOB if manifest["kind"] == "ManagedJob" else ANSIBLE_JOB, manifest)
    shop.settle()


def waiting(reason):
    return {"state": {"waiting": {"reason": reason}}}


@pytest.mark.parametrize("version", [managed, hook])
@pytest.mark.parametrize(
    ("reason", "action", "why"),
    [
        ("ImagePullBackOff", "replace", "cannot start, and gives way"),
        ("CreateContainerConfigError", "replace", "gives way, unless it starts within 20s"),
        (None, "queue", "has ended"),
    ],
)
def test_a_run_that_cannot_start_gives_way(cli, shop, version, reason, action, why):
    shop.starts_as = waiting(reason) if reason else shop.starts_as
    deploy(shop, version("a"))
    found = planned(cli, version("b"))
    assert (found["action"], found["why"][-len(why) :]) == (action, why)
    deploy(shop, version("b"))
    shop.settle(21)
    assert (shop.ledger.runs[0].reason == "GaveWay") == (action == "replace")


@pytest.mark.parametrize(
    "job", [managed("b", annotations=APPROVAL), hook(annotations=APPROVAL)], ids=["managed", "hook"]
)
def test_an_approval_is_read(cli, shop, job):
    held = planned(cli, job)
    assert (held["action"], held["why"]) == ("queue", "once it is approved")
    for version, action in (("other", "queue"), (held["hash"], "run")):
        shop.put(JOB_APPROVAL, {"metadata": {"name": STEM}, "spec": {"hash": version, "by": "dba"}})
        assert planned(cli, job)["action"] == action
    shop.forbidden = (JOB_APPROVAL.plural,)
    assert planned(cli, job)["why"] == "once it is approved; unsure, as the cluster refused to show its JobApproval"


def test_an_ansible_job(cli, shop):
    def version(value, **spec):
        return merged(awx(extra_vars={"key": value}, **spec), {"metadata": {"name": STEM}})

    assert [planned(cli, version("planted1"))[key] for key in ("kind", "action", "why")] == ["AnsibleJob", "run", "new"]
    deploy(shop, version("planted1"))
    shop.end()
    assert planned(cli, version("planted1"))["why"] == "unchanged, and completed"
    assert planned(cli, version("planted2"))["why"].startswith("onChange is Ignore")
    found = planned(cli, changed := version("planted2", onChange="Queue", limit="web"))
    assert (found["action"], found["causes"]) == ("run", ["spec.limit: (none) -> web", "spec.extra_vars.key: changed"])
    assert "planted" not in json.dumps(found)
    assert planned(cli, managed("a"))["why"].startswith("AnsibleJob migrate has this name")
    deploy(shop, changed)
    assert (len(shop.ran), shop.ledger.current.hash) == (2, found["hash"])


def test_adopt_leaves_an_ansible_job_alone(cli):
    assert "Nothing to adopt" in "".join(cli("adopt", stdin=stream(awx()))[1:])


@pytest.mark.parametrize("kind", ["managed", "delegated", "hook", "plain"])
def test_a_changed_script_is_compared_with_the_live_one(cli, shop, kind):
    def version(n):
        pod = {"containers": [shell(f"login {TOKEN}{n}\nstep-{n}")], "volumes": reading("settings")}
        if kind == "managed":
            return merged(managed(f"h{n}"), {"spec": {"jobTemplate": {"spec": plain(**pod)["spec"]}}})
        return plain(**pod) if kind == "plain" else hook(events=POST, **pod)

    shop.configure(a="old")
    shop.is_labelled = kind == "delegated"
    shop.ran_undelegated(version(1)) if kind in ("hook", "plain") else deploy(shop, version(1))
    found = planned(cli, settings("new"), version(2))
    assert [(each["source"], each["diff"].split("\n")[-3:]) for each in found["diffs"]] == [
        ("command of container main", [" login ***", "-step-1", "+step-2"]),
        ("a in ConfigMap settings", ["@@ -1 +1 @@", "-old", "+new"]),
    ]
    assert not [each for each in shop.server.requests if "secrets" in each.path]


def policy(annotations):
    return resource(
        "JobPolicy", "jobs", keys.API_VERSION, annotations, spec={"rules": [{"name": STEM, "run": "always"}]}
    )


def argo(phase=None, wave=0):
    return {keys.ARGO_SYNC_WAVE: str(wave)} | ({keys.ARGO_HOOK: phase} if phase else {})


@pytest.mark.parametrize(
    ("target", "its", "others", "action"),
    [
        ("helm", {keys.HELM_HOOK: PRE}, {}, "skip"),
        ("helm", {keys.HELM_HOOK: POST}, {}, "run"),
        ("helm", {keys.HELM_HOOK: PRE}, {keys.HELM_HOOK: PRE, keys.HELM_HOOK_WEIGHT: "-1"}, "run"),
        ("helm", {keys.HELM_HOOK: PRE}, {keys.HELM_HOOK: PRE, keys.HELM_HOOK_WEIGHT: "1"}, "skip"),
        ("argocd", argo("PreSync"), argo(wave=-1), "skip"),
        ("argocd", argo("PreSync"), argo("PreSync", -1), "run"),
        ("argocd", argo("Sync"), argo(), "run"),
        ("argocd", argo("Sync"), argo(wave=1), "skip"),
        ("argocd", argo("PostSync"), argo(wave=1), "run"),
        ("argocd", argo("PostSync"), argo("SyncFail"), "skip"),
        ("argocd", argo(wave=1), argo(wave=2), "skip"),
        ("argocd", argo(wave=2), argo(wave=1), "run"),
        ("argocd", {keys.HELM_HOOK: PRE}, argo(), "skip"),
    ],
)
@pytest.mark.parametrize("shipped", [policy, lambda marks: settings("new", **marks)], ids=["policy", "config"])
def test_what_the_chart_ships_counts_only_if_it_goes_first(cli, once, target, its, others, action, shipped):
    job = plain(annotations=its, labels={keys.INSTANCE: "shop"}, volumes=reading("settings"))
    once.configure(a="old")
    once.deploy(job)
    once.drop()
    (found,) = json.loads(cli("plan", "-o", "json", "--target", target, stdin=stream(shipped(others), job))[1])
    assert (found["action"], found["delegated"]) == (action, True)
