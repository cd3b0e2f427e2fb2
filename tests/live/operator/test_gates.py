"""Gates: pods that start only once a version has completed, judged from its ledger alone."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.live.harness import BUSYBOX, IMAGE, job, run, wait_for
from tests.live.operator.harness import edit, external_service, job_of, release, wait_for_state

STACK = Path(__file__).parents[1] / "charts/stack"
MANAGED = ["--managed", f"--image={IMAGE}"]
GATE = "jobledger-gate"


def wait_for_gate(ns, selector, words):
    """The one pod with these labels, once its gate has said these words."""
    __tracebackhide__ = True
    (pod,) = wait_for(lambda: ns.names("pods", selector))
    wait_for(lambda: ns.logs(pod, "--container", GATE), until=lambda log: words in log)
    return ns.get("pod", pod)


def served(ns):
    return ns.kubectl("get", "--raw", f"/api/v1/namespaces/{ns.name}/services/app:8080/proxy/version").stdout


def test_database_then_migration_then_app(helm, plugin, operator, ns, executions):
    def deploy(version):
        values = f"--set=hostPath={executions.host_path},version={version}"
        plugin.deploy(helm, "upgrade", "--install", "stack", STACK, values, "--wait", "--timeout=200s", options=MANAGED)

    with ThreadPoolExecutor() as pool:
        install = pool.submit(deploy, 1)
        wait_for_gate(ns, "version=1", "not ready: StatefulSet database")
        assert executions.lines() == []
        release(ns, executions, "database-up")
        wait_for(executions.lines)
        assert wait_for_gate(ns, "version=1", ": running")["status"]["phase"] == "Pending"
        assert not install.done()
        release(ns, executions, "migrated-1")
        install.result()
        wait_for(lambda: served(ns), until=lambda version: version == "1")

        upgrade = pool.submit(deploy, 2)
        held = wait_for_gate(ns, "version=2", ": running")
        assert held["status"]["phase"] == "Pending"
        assert served(ns) == "1"
        assert not upgrade.done()
        release(ns, executions, "migrated-2")
        upgrade.result()
    # A gate whose watch is refused still opens, by polling, and only its log tells.
    assert "cannot" not in ns.logs(held["metadata"]["name"], "--container", GATE)
    wait_for(lambda: served(ns), until=lambda version: version == "2")

    # A later pod needs neither the Job nor the operator, nor more than the restricted level allows.
    cleaned_up = job_of(wait_for_state(ns, "migrate", "completed"))
    wait_for(lambda: ns.find("job", cleaned_up) is None)
    operator.stop()
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    ns.kubectl("delete", "pods", "--selector=app=app")
    pod = wait_for_gate(ns, "version=2", "is completed")
    assert "waiting" not in ns.logs(pod["metadata"]["name"], "--container", GATE)
    wait_for(lambda: served(ns), until=lambda version: version == "2")
    assert executions.lines() == ["create 1", "update 2"]


def gated(name, after):
    """A Deployment with one idle pod."""
    container = {"name": "app", "image": BUSYBOX, "command": ["sleep", "3600"]}
    pod = {"terminationGracePeriodSeconds": 0, "containers": [container]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "annotations": {"jobledger.dev/after": after}},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }


def work(name, script, executions, **options):
    made = job(name, f"{executions.command(name)}; {script}", executions=executions)
    made["metadata"]["annotations"] = {f"jobledger.dev/{k.replace('_', '-')}": value for k, value in options.items()}
    return made


def deploy(ns, *objects):
    stream = "".join(f"---\n{json.dumps(each)}\n" for each in objects)
    ns.apply(run("jobledger-postrender", "--target=apply", *MANAGED, stdin=stream).stdout)


def stand_in(ns, stem, version):
    return ns.wait_for_job(f"{stem}-{version}-m")


def wait_until_running(ns, name):
    wait_for(lambda: ns.items("pods", f"app={name}")[0]["status"]["phase"], until=lambda phase: phase == "Running")


def last_words(ns, name):
    """What a gate that has failed leaves in its pod's status."""

    def message():
        gate = ns.items("pods", f"app={name}")[0]["status"]["initContainerStatuses"][0]
        return (gate["state"].get("terminated") or gate["lastState"]["terminated"])["message"]

    return wait_for(message)


def test_a_version_that_is_not_run_opens_its_gate_and_ends_its_stand_in(operator, ns, executions):
    deploy(ns, work("ignored", "true", executions, on_change="Ignore"))
    wait_for_state(ns, "ignored", "completed")
    deploy(
        ns,
        external_service("hosted"),
        work("ignored", "echo changed", executions, on_change="Ignore"),
        work("unlisted", "true", executions, events="update"),
        work("satisfied", "true", executions, satisfied_by="hosted"),
        gated("app", "ignored, unlisted, satisfied"),
    )
    for stem, reason in {"ignored": "Ignored", "unlisted": "EventNotListed", "satisfied": "Satisfied"}.items():
        assert stand_in(ns, stem, wait_for_state(ns, stem, "skipped", reason=reason)["hash"]) == "Complete"
    wait_until_running(ns, "app")
    assert executions.lines() == ["ignored"]


def test_a_gate_fails_on_a_superseded_or_failed_version_and_a_rerun_opens_it(operator, ns, executions):
    deploy(ns, work("migrate", "true", executions, after="Service/absent"), gated("old", "migrate"))
    superseded = wait_for_state(ns, "migrate", "waiting")["hash"]
    script = "test -e /executions/mended || exit 3"
    deploy(ns, work("migrate", script, executions), gated("new", "migrate"))
    assert stand_in(ns, "migrate", superseded) == "Failed"
    assert f"migrate {superseded} is superseded" in last_words(ns, "old")
    ns.kubectl("delete", "deployment/old")

    failed = wait_for_state(ns, "migrate", "failed")["hash"]
    words = last_words(ns, "new")
    assert f"migrate {failed} is failed" in words
    assert "exited with code 3" in words
    release(ns, executions, "mended")
    edit(ns, "migrate", rerun="again")
    wait_until_running(ns, "new")
    assert executions.count() == 2

    name = ns.get("deployment", "new")["spec"]["template"]["spec"]["serviceAccountName"]
    account = f"--as=system:serviceaccount:{ns.name}:{name}"
    ns.kubectl("create", "configmap", "jobledger.other")
    ns.kubectl(account, "get", "configmap/jobledger.migrate")
    for request in ("get configmap/jobledger.other", "get configmaps", "label configmap/jobledger.migrate a=b"):
        assert "forbidden" in ns.kubectl(account, *request.split(), check=False).stderr


def test_a_gate_fails_on_a_version_that_can_never_be_launched(operator, ns, executions):
    refused = work("migrate", "true", executions)
    refused["spec"]["completionMode"] = "Sideways"
    deploy(ns, refused, gated("app", "migrate"))
    assert "spec.completionMode" in last_words(ns, "app")
