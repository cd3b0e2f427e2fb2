"""Hooks and plain Jobs in a delegated namespace, under Helm with no post-renderer."""

import json

import pytest

from tests.live.commands import jobledger
from tests.live.harness import IMAGE, job, wait_for
from tests.live.operator.harness import job_policy, ledger, wait_for_runs
from tests.live.operator.story import STEM, WAITING, Version, ok

pytestmark = pytest.mark.usefixtures("operator", "delegated")

A, B, C = Version("A"), Version("B"), Version("C")
DELETE_POLICY = "helm.sh/hook-delete-policy"
APP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}}

CALLS_THE_API = """
import os, ssl, time, urllib.request
account = "/var/run/secrets/kubernetes.io/serviceaccount/"
token = {"Authorization": "Bearer " + open(account + "token").read()}
request = urllib.request.Request(f"https://{os.environ['KUBERNETES_SERVICE_HOST']}/api", headers=token)
print(os.environ["SETTING"], file=open("/executions/log", "a"), flush=True)
while not os.path.exists("/executions/go"):
    urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account + "ca.crt"))
    time.sleep(0.5)
"""


@pytest.fixture
def chart(tmp_path):
    def write(*objects):
        (tmp_path / "chart/templates").mkdir(parents=True, exist_ok=True)
        (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
        (tmp_path / "chart/templates/all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        return tmp_path / "chart"

    return write


def hooked(manifest, events, weight=0, **notes):
    notes = {f"helm.sh/hook-{key.replace('_', '-')}": value for key, value in notes.items()}
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)} | notes
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def told(ns, reason):
    return [each for each in ns.items("events") if each["reason"] == reason]


@pytest.mark.parametrize(
    "policy",
    ["before-hook-creation", "before-hook-creation,hook-succeeded", "hook-succeeded,hook-failed", "hook-failed"],
)
def test_a_retry_joins_and_a_changed_hook_queues(hook_story, ns, policy):
    story, values = hook_story, {"annotations": {DELETE_POLICY: policy}}
    story.passes(None)
    story.times_out(A, **values)
    with story.deploying(A, **values) as retry:
        wait_for(lambda: told(ns, "Joined"))
        assert not retry.has_ended()
        story.let_go()
        assert retry.finish() == 0
    assert story.runs() == [ok(A)]

    if policy == "hook-failed":  # Helm never takes such a hook away once it has succeeded.
        ns.kubectl("delete", "job", STEM)
    story.times_out(B, **values)
    with story.deploying(C, **values) as change:
        wait_for_runs(ns, STEM, "completed", "running", "updating")
        story.let_go()
        assert change.finish() == 0
    assert [line.split()[0] for line in story.executions.lines()] == ["start", "end"] * 3
    assert story.runs() == [ok(A), ok(B), ok(C)]


def test_under_hook_succeeded_alone_it_is_helm_that_refuses(hook_story):
    """It leaves the hook that timed out, and cannot create or change it. The run goes on."""
    story, values = hook_story, {"annotations": {DELETE_POLICY: "hook-succeeded"}}
    story.passes(None)
    story.times_out(A, **values)
    with story.deploying(A if story.helm.major == 3 else B, **values) as refused:
        assert refused.finish() != 0
        assert ("already exists" if story.helm.major == 3 else "field is immutable") in refused.output.read_text()
    if story.helm.major == 4:
        with story.deploying(A, **values) as retry:
            wait_for(retry.output.read_text, until=lambda said: "Job" in said.partition("waiting for resource")[2])
            story.let_go()
            assert retry.finish() == 0
    story.let_go()
    wait_for(story.runs, until=lambda runs: runs == [ok(A)])


def test_hooks_keep_their_meaning(helm, ns, executions, chart):
    def step(name, events, weight=0, then="true", **notes):
        script = f"{executions.command(name)}; echo this is {name} in $HOSTNAME; {then}"
        return hooked(job(name, script, executions=executions), events, weight, **notes)

    def deploy(then="true"):
        hooks = [
            step("second", "pre-install,pre-upgrade", 2, then, output_log_policy="hook-failed"),
            step("third", "post-install,post-upgrade", delete_policy="before-hook-creation,hook-succeeded"),
            step("zeroth", "pre-install,pre-upgrade", 1),
            step("check", "test"),
            step("farewell", "pre-delete"),
            step("gone", "post-delete"),
        ]
        return helm("upgrade", "--install", "shop", chart(APP | {"data": {"then": then}}, *hooks), check=False)

    assert [deploy().returncode for _ in range(2)] == [0, 0]
    assert executions.lines() == ["zeroth", "second", "third"] * 2
    assert f"this is second in {ledger(ns, 'second')['job']}" in ns.logs("job/second")
    wait_for(lambda: ns.names("pods", "job-name=third"), until=lambda names: not names)
    helm("test", "shop")

    failure = deploy("exit 3")
    assert failure.returncode != 0
    assert failure.stderr.count("this is second") == 1
    assert (ns.get("configmap", "app")["data"], ledger(ns, "second")["exitCode"]) == ({"then": "true"}, "3")
    ns.kubectl("delete", "job", "second")
    wait_for(lambda: ns.names("pods", "job-name=second"), until=lambda names: not names)
    kept = jobledger(helm, "logs", "second")
    assert ("this is second" in kept.stdout, "stored log" in kept.stderr) == (True, True)
    helm("uninstall", "shop")
    assert executions.lines()[6:] == ["check", "zeroth", "second", "farewell", "gone"]
    hooks = [each for each in ns.items("jobs") if "helm.sh/hook" in each["metadata"]["annotations"]]
    assert {each["spec"]["managedBy"] for each in hooks} == {"jobledger.dev/operator"}


def test_once_runs_for_a_change_and_for_a_reinstall(hook_story, ns):
    story = hook_story
    ns.apply(job_policy(name="migr*", run="once"))
    for version in (A, A, B):
        story.passes(version)
    story.roll_back(1)
    assert story.runs() == [ok(A), ok(B)]
    story.helm("uninstall", story.release, "--wait")
    story.passes(A)
    story.passes(A)
    assert story.runs() == [ok(A), ok(B), ok(A)]


def test_once_outlasts_a_ttl(helm, ns, executions, chart):
    plain = job(STEM, executions.command(), executions=executions)
    plain["metadata"]["annotations"] = {"jobledger.dev/run": "once"}
    plain["spec"]["ttlSecondsAfterFinished"] = 0
    for _ in range(2):
        helm("upgrade", "--install", "shop", chart(APP, plain))
        wait_for(lambda: ns.names("jobs"), until=lambda names: not names)
    wait_for_runs(ns, STEM, "completed", "skipped")
    assert executions.count() == 1


@pytest.mark.parametrize("policy", ["before-hook-creation", "hook-succeeded"])
def test_a_hook_whose_account_and_config_are_hooks_survives_a_retry(hook_story, ns, executions, chart, policy):
    """The retry replaces its account, so its token stops working and it fails. It then gets a run of its own."""
    work = job(STEM, "", executions=executions, image=IMAGE, envFrom=[{"configMapRef": {"name": "settings"}}])
    work["spec"]["template"]["spec"] |= {"serviceAccountName": "migrator"}
    work["spec"]["template"]["spec"]["containers"][0]["command"] = ["python3", "-c", CALLS_THE_API]
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "migrator"}}
    settings = APP | {"metadata": {"name": "settings"}, "data": {"SETTING": "as given"}}
    support = [hooked(each, "pre-upgrade", -1, delete_policy=policy) for each in (account, settings)]
    hook_story.helm("install", "shop", chart(APP))
    upgrade = ("upgrade", "shop", chart(APP, *support, hooked(work, "pre-upgrade")))

    assert hook_story.helm(*upgrade, "--timeout=4s", check=False).returncode != 0
    if policy == "before-hook-creation":  # Otherwise its pod may have to wait for the retry's account.
        wait_for(executions.count)
    with hook_story.running(*upgrade, *WAITING) as retry:
        wait_for(lambda: told(ns, "Joined") or ledger(ns, STEM)["runs"][1])
        if executions.count():
            wait_for(executions.count, until=lambda count: count == 2)
            assert "401" in ledger(ns, STEM)["runs"][0]["attempts"][0]["log"]
        (ns.cluster.state / "shared" / ns.name / "go").touch()
        assert retry.finish() == 0
    assert set(executions.lines()) == {"as given"}


def test_a_plain_job_reports_to_helm_and_force_reruns_nothing(story, ns):
    story.helm(*story.command(A))
    story.helm(*story.command(A), *story.force)
    assert (story.runs(), ns.get("job", STEM)["spec"]["managedBy"]) == ([ok(A)], "jobledger.dev/operator")

    ns.kubectl("delete", "job", STEM)
    story.steer("fail", B)
    with story.running(*story.command(B)) as deploy:
        assert deploy.finish() != 0
    assert "exited with code 1" in ns.get("job", STEM)["status"]["conditions"][-1]["message"]


def test_post_rendered_and_managed_releases_work(story, ns):
    """In the default mode, the namespace now keeps a changed Job from killing the one before it."""
    renderer = ("--post-renderer", story.plugin.executable if story.helm.major == 3 else "jobledger")
    story.steer("hold", A)
    with story.running(*story.command(A)[: -len(WAITING)], *renderer) as deploy:
        assert deploy.finish() == 0
    story.wait_for_start(A)
    with story.running(*story.command(B), *renderer) as deploy:
        wait_for_runs(ns, STEM, "running", "updating")
        story.let_go()
        assert deploy.finish() == 0
    for _ in range(2):
        story.passes(C)
    assert story.runs() == [ok(A), ok(B), ok(C)]


def test_a_copy_that_a_quota_refuses_fails_the_deploy_and_says_so(helm4, ns, chart):
    ns.kubectl("create", "quota", "jobs", "--hard=count/jobs.batch=1")
    wait_for(lambda: ns.get("quota", "jobs")["status"]["used"])
    assert helm4("install", "shop", chart(hooked(job(STEM, "true"), "pre-install")), check=False).returncode != 0
    assert "exceeded quota" in ns.get("job", STEM)["status"]["conditions"][-1]["message"]
