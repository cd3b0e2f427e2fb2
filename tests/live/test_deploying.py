"""`plan`, `install`, `upgrade`, `rerun` and `prune` where no operator runs."""

import json
import re
import signal
from dataclasses import replace

import pytest

from jobledger.api.plan import Planner
from jobledger.api.reading import connect
from jobledger.core.identity.differences import immutable_differences
from tests.live.commands import jobledger, running
from tests.live.harness import OTHER_BUSYBOX, job, run, wait_for
from tests.live.hooks import hook
from tests.live.release import Release
from tests.render.judge import as_kubernetes_reads, documents


@pytest.fixture
def release(executions, plugin, tmp_path):
    return Release.create(tmp_path, executions, plugin)


def chart_of(folder, *manifests):
    (folder / "chart/templates").mkdir(parents=True, exist_ok=True)
    (folder / "chart/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (folder / "chart/templates/all.yaml").write_text("".join(f"---\n{json.dumps(each)}\n" for each in manifests))
    return folder / "chart"


def states(ns, stem):
    return [each["state"] for each in json.loads(ns.get("configmap", f"jobledger.{stem}")["data"]["runs.json"])]


def test_hooks_are_shown_and_recorded_though_helm_deletes_them(helm, ns, tmp_path):
    quiet = hook("keys", "echo private words")
    quiet["metadata"]["annotations"]["jobledger.dev/log-tail"] = "false"
    chart = chart_of(tmp_path, quiet, hook("migrate", "echo password=hunter2; echo no such table; exit 3"))
    result = jobledger(replace(helm, namespace="default"), "install", "shop", chart, f"-n{ns.name}", check=False)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert "[migrate] no such table\n" in result.stderr
    assert re.search(r"jobledger: migrate failed: container \w+ exited with code 3", result.stderr)
    assert "hunter2" not in result.stderr
    assert "private words" not in result.stderr
    assert ns.names("jobs") == []
    data = ns.get("configmap", "jobledger.migrate")["data"]
    assert (data["state"], data["exitCode"], states(ns, "keys")) == ("failed", "3", ["completed"])
    assert data["message"].endswith("\nno such table")

    assert jobledger(helm, "prune", "--yes").stderr == "Nothing to prune.\n"
    helm("uninstall", "shop", "--no-hooks")
    assert jobledger(helm, "prune", "--yes").stderr == "Removed 2.\n"
    assert ns.names("configmaps", "jobledger.dev/ledger") == []


def test_a_failure_is_told_at_once_and_can_be_retried(helm, release, ns, executions, tmp_path):
    command = release.command(then="echo trying; test -e /executions/mended")
    with running(helm, tmp_path, *command) as deploy:
        assert "[migrate-h" in deploy.wait_until_it_says("jobledger: migrate failed: container migrate-h")
        assert deploy.process.wait(100) == 1
    assert json.loads(helm("status", "counted", "--output=json").stdout)["info"]["status"] == "failed"

    [name] = ns.names("jobs")
    plan = jobledger(helm, "plan", *command[2:], check=False)
    assert plan.returncode == 3
    assert plan.stdout.splitlines() == [
        "STEM      KIND   ACTION   WHY",
        "migrate   Job    skip     unchanged, and failed",
        "",
        "To run migrate again:",
        f"  jobledger rerun {name} -n {ns.name}",
    ]
    ns.apply(job("mend", "touch /executions/mended", executions=executions))
    ns.wait_for_job("mend")
    if helm.major == 3:
        said = jobledger(helm, "rerun", "migrate").stdout
        assert said == f"recorded and deleted Job {name}; the next deploy runs it again\n"
    result = jobledger(helm, *command, "--retry-failed", "--output=json")
    assert json.loads(result.stdout)["info"]["status"] == "deployed"
    assert result.stderr.endswith("jobledger: migrate completed\n")
    assert (states(ns, "migrate"), executions.count()) == (["failed", "completed"], 2)


def test_through_the_plugin(helm4, release, plugin, ns, executions):
    def as_plugin(*arguments):
        env = {"HELM_PLUGINS": str(plugin.directory)}
        context = ns.kubectl("config", "current-context").stdout.strip()
        where = ("-n", ns.name, "--kube-context", context)
        return replace(helm4, namespace="default")("jobledger", *arguments, *where, env=env)

    # It does not wait, so only the next deploy can record how this run ended.
    as_plugin("install", *release.command()[2:6])
    [first] = ns.names("jobs")
    ns.wait_for_job(first)
    command = release.command(image=OTHER_BUSYBOX, setting="b")
    assert as_plugin("plan", *command[2:]).stdout.splitlines() == [
        "STEM      KIND   ACTION   WHY",
        "migrate   Job    run      changed",
        "",
        "What changes in migrate:",
        "  spec.template.spec.containers[0].image: localhost/busybox:1 -> localhost/busybox:2",
        "  ConfigMap settings: setting",
        "",
        "In migrate, setting in ConfigMap settings:",
        "  @@ -1 +1 @@",
        "  -a",
        "  +b",
    ]
    as_plugin(*command)
    assert executions.lines() == ["ran a", "ran b"]
    assert states(ns, "migrate")[-1] == "completed"
    assert "lost" not in states(ns, "migrate")


def test_an_upgrade_survives_missing_permissions_and_passes_on_a_signal(helm3, ns, tmp_path):
    ns.kubectl("create", "role", "deploy", "--verb=*", "--resource=jobs,secrets")
    ns.kubectl("create", "rolebinding", "deploy", "--role=deploy", f"--serviceaccount={ns.name}:default")
    config = json.loads(ns.kubectl("config", "view", "--minify", "--flatten", "--output=json").stdout)
    config["users"][0]["user"] = {"token": ns.kubectl("create", "token", "default").stdout.strip()}
    (file := tmp_path / "kubeconfig").write_text(json.dumps(config))
    command = ["upgrade", "--install", "shop", chart_of(tmp_path, hook("migrate", "true")), "--kubeconfig", file]
    result = jobledger(helm3, *command)
    assert "STATUS: deployed" in result.stdout
    assert result.stderr.count("jobledger: migrate is not recorded: cannot get ConfigMap") == 1
    assert "jobledger: migrate completed" in result.stderr

    chart_of(tmp_path, hook("migrate", "true", spec={"suspend": True}))
    with running(helm3, tmp_path, *command) as deploy:
        wait_for(lambda: ns.names("jobs"))
        deploy.process.send_signal(signal.SIGINT)  # As a CI runner does: Helm hears nothing by itself.
        assert deploy.process.wait(100) == 1
    assert json.loads(helm3("status", "shop", "--output=json").stdout)["info"]["status"] == "failed"


def test_an_immutable_field_is_named_without_its_value(helm4, ns):
    old, new = (job("migrate", "true", env=[{"name": "KEY", "value": value}]) for value in ("hunter2", "hunter3"))
    new["spec"]["template"]["spec"]["containers"][0]["image"] = OTHER_BUSYBOX
    old["spec"]["suspend"] = new["spec"]["suspend"] = True
    ns.apply(old)
    result = jobledger(helm4, "plan", stdin=json.dumps(new), check=False)
    assert result.returncode == 3
    assert result.stdout.splitlines() == [
        "STEM      KIND   ACTION   WHY",
        "migrate   Job    fail     field is immutable; render it with jobledger",
        "",
        "What changes in migrate:",
        "  spec.template.spec.containers[0].image: localhost/busybox:1 -> localhost/busybox:2",
        "  spec.template.spec.containers[0].env[KEY].value: changed",
    ]
    assert "field is immutable" in ns.apply(new, check=False).stderr


def test_no_unchanged_job_of_a_real_chart_is_said_to_conflict(corpus, ns):
    files = sorted(corpus.rglob("*.yaml"))
    texts = [text for file in files for text in documents(file.read_bytes()) if b"\nkind: Job" in b"\n" + text]
    jobs = [each for each in as_kubernetes_reads(texts) if each["kind"] == "Job"]
    for index, each in enumerate(jobs):
        each["metadata"] = {"name": f"job-{index}"}
        each["spec"]["suspend"] = True  # No pod, so no image is asked for.
    ns.kubectl("create", "--validate=false", "-f", "-", stdin="\n".join(map(json.dumps, jobs)), check=False)
    live = {each["metadata"]["name"]: each for each in ns.items("jobs")}
    accepted = [each for each in jobs if each["metadata"]["name"] in live]
    assert len(accepted) > 0.8 * len(jobs)
    # The comparison alone must do, for users who may not make the dry run that backs it up.
    assert [d for j in accepted for d in immutable_differences(live[j["metadata"]["name"]]["spec"], j["spec"])] == []
    client = connect(str(ns.cluster.kubeconfig), namespace=ns.name)
    plan = Planner(client, "\n---\n".join(map(json.dumps, accepted)).encode(), "apply").plan()
    assert [each.forecast.action for each in plan] == ["skip"] * len(accepted)


def test_prune_shows_first_and_keeps_what_may_be_current(helm4, ns):
    def apply(stem, script, **annotations):
        manifest = job(stem, script)
        manifest["metadata"]["annotations"] = annotations
        rendered = run("jobledger-postrender", stdin=json.dumps(manifest)).stdout
        return ns.kubectl("apply", "-f", "-", "--output=jsonpath={.metadata.name}", stdin=rendered).stdout, rendered

    helms = {"meta.helm.sh/release-name": "shop"}
    rounds = []
    for script in ("echo 1", "echo 2"):
        rounds.append([apply("applied", script), apply("helms", script, **helms)])
        for name, _ in rounds[-1]:
            ns.wait_for_job(name)
    ((old, _), (helms_old, reverted)), ((_, current), (helms_new, _)) = rounds
    before = ns.names("jobs")

    assert jobledger(helm4, "prune", "--yes").stderr.startswith("Kept every version of applied, helms: ")
    elsewhere = json.loads(current)
    elsewhere["metadata"]["namespace"] = "elsewhere"
    assert jobledger(helm4, "prune", "--yes", "-f-", stdin=json.dumps(elsewhere)).stdout == ""
    shown = jobledger(helm4, "prune", "-f-", stdin=current)
    assert [line.split()[:2] for line in shown.stdout.splitlines()] == [["KIND", "NAME"], ["Job", old]]
    assert shown.stderr.endswith("\nNothing was removed. Pass --yes to remove them.\n")
    assert ns.names("jobs") == before
    jobledger(helm4, "prune", "--yes", "-f", "-", stdin=current + reverted)
    assert set(before) - set(ns.names("jobs")) == {old, helms_new}
    assert helms_old in ns.names("jobs")
    assert states(ns, "applied") == ["completed"]
