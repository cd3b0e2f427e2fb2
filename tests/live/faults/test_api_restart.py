"""The operator as Helm installs it, a pod with a Lease, while the API server is killed under it."""

from pathlib import Path

import pytest

from tests.live.harness import ROOT, Cluster, Executions, Namespace, run, wait_for
from tests.live.operator.harness import Operator, held_until, managed_job, release, wait_for_runs, wait_for_state


@pytest.mark.exclusive
@pytest.mark.usefixtures("crds")
def test_runs_carry_on(embedded: Cluster, ns: Namespace, executions: Executions, tmp_path: Path) -> None:
    def deploy(version: str) -> None:
        script = f"{executions.command(f'start {version}')}; {held_until(version)}; {executions.command('end')}"
        ns.apply(managed_job("migrate", script, executions=executions, hash=version))

    operator = Operator.serving([ns], tmp_path)
    try:
        deploy("v1")
        wait_for_state(ns, "migrate", "running")
        deploy("v2")
        # The first run ends, and the second is launched, about when the server dies.
        release(ns, executions, "v1")
        run(ROOT / "ci/cluster", "restart-api")
        wait_for(executions.lines, 180, until=lambda lines: "start v2" in lines)

        deploy("v3")
        for version in ("v2", "v3"):
            release(ns, executions, version)
        wait_for_runs(ns, "migrate", "completed", "completed", "completed")
        wait_for_state(ns, "migrate", "completed", hash="v3")
        operator.catch_up(ns)

        assert executions.lines() == ["start v1", "end", "start v2", "end", "start v3", "end"]
        (pod,) = operator.home.items("pods")
        assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
        assert any("no answer from" in entry["message"] for entry in operator.logs())
    finally:
        embedded.kubectl("delete", "namespace", operator.home.name, "--wait=false")
