"""Under real Argo CD, with automated sync and self-heal."""

import re
import shutil

import pytest
import yaml

from tests.live.argocd import PATIENCE, running, shipped_settings
from tests.live.harness import IMAGE, ROOT, job, run, wait_for
from tests.live.operator.harness import held_until, job_of, job_policy, ledger, release, wait_for_runs, wait_for_state

pytestmark = pytest.mark.usefixtures("embedded")

ARGO = "argocd.argoproj.io/"
JOB_CHECK = "resource.customizations.health.batch_Job"


def example():
    return yaml.safe_load((ROOT / "examples/argocd/application.yaml").read_text())


def application(**options):
    """The example's, for the folder `app`."""
    result = example()
    plugin = {"name": "jobledger", "parameters": [{"name": "options", "map": options}]}
    result["spec"]["source"] |= {"path": "app", "plugin": plugin}
    del result["spec"]["syncPolicy"]["syncOptions"]
    return result


def annotated(manifest, annotations):
    manifest["metadata"]["annotations"] = annotations
    return manifest


def migration(executions, version, then="true"):
    """With both of the things that make Argo CD run a Job again and again."""
    result = job("migrate", f"{executions.command(f'migrate {version}')}; {then}", executions=executions)
    result["spec"]["ttlSecondsAfterFinished"] = 0
    return annotated(result, {ARGO + "sync-options": "Force=true,Replace=true"})


def later_wave(version):
    marker = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "later"}, "data": {"version": str(version)}}
    return annotated(marker, {ARGO + "sync-wave": "1"})


def deployed(ns):
    return ns.get("configmap", "later")["data"]["version"]


def parents_of(argo, name):
    return [parent["name"] for parent in argo.nodes("Job")[name]["parentRefs"]]


def wait_until_the_sync_waits_for(argo, name):
    def state():
        return argo.status()["operationState"]["message"]

    wait_for(state, PATIENCE, until=lambda message: re.match(f"waiting for healthy state of .*/{name}", message))


def check_self_heal(argo, ns, version):
    ns.kubectl("patch", "configmap/later", '--patch={"data":{"version":"drifted"}}')
    wait_for(lambda: deployed(ns), PATIENCE, until=lambda found: found == version)
    argo.wait_until("Synced", "Healthy")


def test_the_default_mode(ns, executions, tmp_path):
    """Plain manifests, with no operator and Argo CD's own health checks."""

    def files(version, then="true"):
        return {"app/all.yaml": [migration(executions, version, then), later_wave(version)]}

    with running(ns, tmp_path, {}, "helm3") as argo:
        first = argo.commit(files(1))
        argo.create(application(record="true", image=IMAGE))
        argo.settle(first)
        (before,) = ns.items("jobs")
        assert argo.resync()["phase"] == "Succeeded"
        check_self_heal(argo, ns, "1")
        assert [each["metadata"]["uid"] for each in ns.items("jobs")] == [before["metadata"]["uid"]]
        assert executions.lines() == ["migrate 1"]

        # A render that fails prunes nothing.
        argo.push({"app/all.yaml": [annotated(migration(executions, 1), {"jobledger.dev/nameing": "keep"})]})
        wait_for(argo.errors, PATIENCE, until=lambda errors: "did you mean naming?" in errors)
        assert (deployed(ns), ns.names("jobs")) == ("1", [before["metadata"]["name"]])

        failing = argo.push(files(2, "exit 3"))
        assert argo.operation(failing)["phase"] == "Failed"
        argo.wait_until("OutOfSync", "Degraded")
        (name,) = wait_for(lambda: ns.names("jobs"), PATIENCE, until=lambda names: len(names) == 1)
        assert "backoff limit" in argo.wait_for_health("Job", name, "Degraded")
        assert deployed(ns) == "1"

        mended = argo.push(files(3, held_until("go")))
        wait_for(lambda: executions.count("migrate 3"), PATIENCE)
        wait_until_the_sync_waits_for(argo, "migrate")
        assert deployed(ns) == "1"
        release(ns, executions, "go")
        argo.settle(mended)
        assert (deployed(ns), len(ns.names("jobs"))) == ("3", 1)
        assert executions.lines() == ["migrate 1", "migrate 2", "migrate 3"]


def test_hooks(ns, executions, tmp_path):
    """A Kustomize folder, with no operator. Under label tracking, Argo CD takes the ledger for its own."""

    def files(version, then):
        check = job("check", f"{executions.command('check')}; {then}", executions=executions)
        check["metadata"]["labels"] = {"app.kubernetes.io/instance": ns.name}
        notes = {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-failed"}
        hook = annotated(check, notes | {"jobledger.dev/naming": "generate"})
        return {"app/kustomization.yaml": "resources: [all.yaml]", "app/all.yaml": [hook, later_wave(version)]}

    with running(ns, tmp_path, {"application.resourceTrackingMethod": "label"}, "helm3") as argo:
        first = argo.commit(files(1, "true"))
        argo.create(application(record="true", image=IMAGE))
        argo.settle(first)
        (hook,) = ns.items("jobs")
        assert hook["metadata"]["generateName"] == "check-"
        assert re.fullmatch(rf"check-{first[:7]}-presync-\d+", hook["metadata"]["name"])

        failing = argo.push(files(2, "echo the table is locked; exit 3"))
        assert argo.operation(failing)["phase"] == "Failed"
        wait_for(lambda: ns.names("jobs"), PATIENCE, until=lambda names: names == [hook["metadata"]["name"]])
        recorded = wait_for_runs(ns, "check", "completed", "failed")
        assert recorded["exitCode"] == "3"
        assert "the table is locked" in recorded["message"]
        assert (deployed(ns), executions.count()) == ("1", 2)


def test_managed_mode(operator, ns, executions, tmp_path):
    """A chart, under label tracking, which claims whatever has the release's label and no owner."""

    def files(version, then="true"):
        template = [migration(executions, version, then), later_wave(version)]
        template[0]["metadata"]["labels"] = {"app.kubernetes.io/instance": "{{ .Release.Name }}"}
        return {"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "app/templates/all.yaml": template}

    def identities():
        found = ns.get("managedjob", "migrate")["metadata"], ns.get("configmap", "jobledger.migrate")["metadata"]
        return found[0]["annotations"]["jobledger.dev/epoch"], *(each["uid"] for each in found)

    settings = shipped_settings() | {"application.resourceTrackingMethod": "label"}
    with running(ns, tmp_path, settings, "helm4") as argo:
        first = argo.commit(files(1))
        argo.create(application(managed="true"))
        argo.settle(first)
        before = identities()
        # The TTL takes the run, which leaves the stand-in.
        (stand_in,) = wait_for(lambda: ns.names("jobs"), PATIENCE, until=lambda names: len(names) == 1)
        assert argo.resync()["phase"] == "Succeeded"
        ns.kubectl("delete", "job", stand_in)
        assert ns.wait_for_job(stand_in, PATIENCE) == "Complete"
        argo.wait_until("Synced", "Healthy")
        assert (identities(), executions.lines()) == (before, ["migrate 1"])

        failing = argo.push(files(2, f"{held_until('go')}; test -e /executions/unlocked || exit 3"))
        child = job_of(wait_for_state(ns, "migrate", "running", PATIENCE))
        wait_until_the_sync_waits_for(argo, "migrate")
        argo.wait_for_health("ManagedJob", "migrate", "Progressing")
        argo.wait_for_health("Job", child, "Progressing")
        assert "migrate" in parents_of(argo, child)
        assert deployed(ns) == "1"
        release(ns, executions, "go")
        assert argo.operation(failing)["phase"] == "Failed"
        argo.wait_until("OutOfSync", "Degraded")
        assert "code 3" in argo.wait_for_health("ManagedJob", "migrate", "Degraded")
        assert deployed(ns) == "1"

        # Argo CD never retries a failed sync of one commit unasked.
        release(ns, executions, "unlocked")
        run("jobledger", "rerun", "migrate", "--namespace", ns.name)
        argo.wait_for_health("ManagedJob", "migrate", "Healthy")
        assert argo.resync()["phase"] == "Succeeded"
        assert deployed(ns) == "2"

        # The success of one version says nothing of the next. Going back replays nothing.
        operator.stop()
        reverted = argo.push(files(1))
        assert "to see this version" in argo.wait_for_health("ManagedJob", "migrate", "Progressing")
        operator.start()
        argo.settle(reverted)
        assert ledger(ns, "migrate")["state"] == "skipped"
        assert (identities(), executions.lines()) == (before, ["migrate 1", "migrate 2", "migrate 2"])

        argo.delete()
        assert ns.names("managedjobs") == []
        assert ns.get("configmap", "jobledger.migrate")["metadata"]["uid"] == before[-1]


def test_the_example(operator, ns, tmp_path):
    """Under annotation tracking, and without the optional check for Jobs."""
    settings = {key: script for key, script in shipped_settings().items() if key != JOB_CHECK}
    with running(ns, tmp_path, settings, "helm3") as argo:
        for folder in ("examples/shop", "examples/argocd"):
            shutil.copytree(ROOT / folder, argo.repository / folder)
        first = argo.commit({})
        given = example()
        del given["spec"]["syncPolicy"]["syncOptions"]  # This Argo CD may not touch namespaces.
        argo.create(given)
        argo.settle(first)
        preflight, migrate = (wait_for_runs(ns, f"shop-{name}", "completed") for name in ("preflight", "migrate"))
        assert "migrated to version 2" in ns.logs(f"job/{migrate['job']}")
        assert preflight["finishedAt"] <= ns.get("managedjob", "shop-migrate")["metadata"]["creationTimestamp"]
        assert migrate["finishedAt"] <= ns.get("deployment", "shop-web")["metadata"]["creationTimestamp"]

        argo.settle(argo.push({"examples/argocd/values.yaml": "migration: {target: 3}"}))
        wait_for_runs(ns, "shop-preflight", "completed")
        runs = [each["job"] for each in wait_for_runs(ns, "shop-migrate", "completed", "completed")["runs"]]
        assert set(runs) <= set(ns.names("jobs"))
        wait_for(lambda: [parents_of(argo, name) for name in runs], until=lambda found: found == [["shop-migrate"]] * 2)
        tracked = {each["name"] for each in argo.status()["resources"]}
        assert not tracked & {*runs, "jobledger.shop-migrate"}


def test_a_delegated_hook(operator, delegated, ns, executions, tmp_path):
    """With no plugin, and Argo CD's own health checks."""
    hook = job("migrate", f"{executions.command()}; {held_until('go')}", executions=executions)
    policy = annotated(job_policy(run="once"), {ARGO + "hook": "PreSync", ARGO + "sync-wave": "-1"})
    given = application()
    del given["spec"]["source"]["plugin"], given["spec"]["syncPolicy"]
    with running(ns, tmp_path, {}, "helm3") as argo:
        first = argo.commit({"app/all.yaml": [policy, annotated(hook, {ARGO + "hook": "PreSync"}), later_wave(1)]})
        argo.create(given)
        argo.sync()
        wait_for(executions.count, PATIENCE)
        copy = ledger(ns, "migrate")["job"]
        wait_for(lambda: parents_of(argo, copy), PATIENCE, until=lambda parents: "migrate" in parents)

        argo.terminate()
        assert argo.operation(first)["phase"] == "Failed"
        wait_for(lambda: ns.names("jobs"), PATIENCE, until=lambda names: names == [copy])
        argo.sync()
        wait_for(lambda: ns.get("job", "migrate")["status"]["active"], PATIENCE)
        assert not ns.find("configmap", "later")
        release(ns, executions, "go")
        argo.settle(first)

        assert argo.resync()["phase"] == "Succeeded"
        wait_for_runs(ns, "migrate", "completed", "skipped")
        assert (executions.count(), deployed(ns)) == (1, "1")
