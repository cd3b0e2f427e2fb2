"""The example for Flux, without its controllers: built by its CLI, and judged by Helm 4, which shares its kstatus."""

import os
import shutil

import pytest

from tests.live.examples import Examples


@pytest.fixture
def examples(tmp_path, ns):
    return Examples.copy(tmp_path, ns)


def build(examples: Examples, name: str) -> str:
    flux = examples.folder / "flux"
    file = flux / f"cluster/{name}.yaml"
    file.write_text(file.read_text().replace("targetNamespace: shop", f"targetNamespace: {examples.ns.name}"))
    where = (f"--path={flux / name}", f"--kustomization-file={file}")
    return examples.run("flux", "build", "kustomization", name, "--dry-run", *where).stdout


def test_health_is_that_of_the_current_generation(operator, examples, ns, helm4, tmp_path):
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: migrate, version: 1.0.0}")

    def deploy(timeout: str = "150s") -> str:
        (chart / "templates/built.yaml").write_text(build(examples, "migrate"))
        result = helm4("upgrade", "--install", "migrate", chart, "--wait", f"--timeout={timeout}", check=False)
        return result.stderr if result.returncode else ns.get("managedjob", "migrate")["status"]["state"]

    assert deploy() == "completed"
    assert examples.runs() == ["migrated to version 1"]

    operator.stop()
    examples.edit("flux/migrate/migrate.yaml", "version 1", "version 2; exit 3")
    assert "status: InProgress" in deploy("3s")
    stale = ns.get("managedjob", "migrate")
    assert (stale["status"]["state"], stale["status"]["observedGeneration"]) == ("completed", 1)

    operator.start()
    failure = deploy()
    assert "status: Failed" in failure
    assert "deadline exceeded" not in failure
    assert examples.runs() == ["migrated to version 1", "migrated to version 2"]


def test_a_prerendered_chart_runs_once_per_change(operator, examples, ns):
    def prerender(*flags: str, check: bool = True) -> int:
        command = (examples.folder / "flux/prerender.sh", examples.folder / "shop", *flags)
        return examples.run(*command, env=os.environ | {"HELM_BIN": shutil.which("helm4")}, check=check).returncode

    def reconcile() -> list[str]:
        ns.kubectl("apply", "--server-side", "--filename=-", stdin=build(examples, "shop"))
        return examples.runs()

    prerender()
    assert reconcile() == ["migrated to version 1"]
    ns.kubectl("delete", "jobs", "--all")
    assert prerender("--values=missing.yaml", check=False)
    assert reconcile() == ["migrated to version 1"]
    prerender("--set=migration.target=2")
    assert reconcile() == ["migrated to version 1", "migrated to version 2"]
