"""The commands on a hook that names no release, before and after its namespace is delegated."""

import json

import pytest

from tests.live.commands import jobledger, running
from tests.live.harness import BUSYBOX, job, wait_for
from tests.live.operator.harness import delegate, held_until, job_policy, release

pytestmark = pytest.mark.usefixtures("embedded", "operator")

APP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}}


@pytest.fixture
def chart(tmp_path, executions):
    """Its hook notes its start, waits for the gate `go`, and exits with `code`."""
    script = f"{executions.command('start')}; {held_until('go')}; echo working; exit {{{{ .Values.code }}}}"
    hook = job("migrate", script, executions=executions, image="{{ .Values.image }}")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-upgrade"}
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (tmp_path / "chart/values.yaml").write_text(json.dumps({"code": 0, "image": BUSYBOX}))
    (tmp_path / "chart/templates/all.yaml").write_text("\n---\n".join(map(json.dumps, (APP, hook))))
    return tmp_path / "chart"


def action(helm, chart, *flags):
    (planned,) = json.loads(jobledger(helm, "plan", "shop", chart, "-o", "json", *flags).stdout)
    return planned["action"]


def test_an_unprotected_hook_is_waited_for_and_can_be_adopted(helm, ns, chart, executions, tmp_path):
    upgrade = ("upgrade", "--install", "shop", chart, "--reset-values")
    typo = jobledger(helm, *upgrade, "--set=image=localhost/typo:1", "--timeout=1s", check=False)
    assert typo.stderr.count(f"kubectl label namespace {ns.name} jobledger.dev/delegate=true") == 1
    mended = jobledger(helm, *upgrade, "--timeout=1s", check=False)
    assert "still runs" not in mended.stderr
    wait_for(lambda: [pod for pod in ns.items("pods") if pod["status"]["phase"] == "Running"])

    first = ns.get("job", "migrate")["metadata"]["uid"]
    with running(helm, tmp_path, *upgrade) as retry:
        retry.wait_until_it_says("hook migrate still runs")
        assert ns.get("job", "migrate")["metadata"]["uid"] == first
        release(ns, executions, "go")
        assert retry.process.wait(120) == 0
    runs = json.loads(jobledger(helm, "history", "migrate", "-o", "json").stdout)
    assert [run["state"] for run in runs[-2:]] == ["completed", "completed"]

    ns.apply(job_policy(name="migrate", run="once"))
    delegate(ns)
    assert jobledger(helm, "adopt", "shop", chart, "--reset-values").stdout.startswith("adopted migrate")
    assert "jobledger: migrate skipped" in jobledger(helm, *upgrade).stderr
    assert executions.count() == 2


def test_a_delegated_hook_is_joined_explained_and_rerun(helm, delegated, chart, executions, tmp_path):
    upgrade = ("upgrade", "--install", "shop", chart, "--set=code=3")
    assert "not protected" not in jobledger(helm, *upgrade, "--timeout=1s", check=False).stderr
    wait_for(executions.count)
    assert [action(helm, chart, f"--set=code={code}") for code in (3, 0)] == ["join", "queue"]

    with running(helm, tmp_path, *upgrade) as retry:
        retry.wait_until_it_says("jobledger: migrate running")
        release(delegated, executions, "go")
        assert retry.process.wait(120) == 1
    said = retry.stderr.read_text()
    assert said.count("] working") == said.count("jobledger: migrate failed: container") == executions.count() == 1

    jobledger(helm, "rerun", "migrate", "--release=shop")
    waited = jobledger(helm, "wait", "migrate", check=False)
    assert (waited.returncode, "  working" in waited.stderr, executions.count()) == (3, True, 2)
