"""A release of charts/counted, whose Job counts its executions."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jobledger.api.planning import Planner
from jobledger.api.reading import connect
from jobledger.cli.helm import Deploy
from tests.live.harness import Executions, Helm, Result, run
from tests.live.plugin import Plugin

LAUNCHING = ("run", "queue", "replace")


@dataclass(frozen=True)
class Release:
    """A private copy of charts/counted. Each deploy returns once its Jobs have finished."""

    chart: Path
    executions: Executions
    plugin: Plugin

    @classmethod
    def create(cls, folder: Path, executions: Executions, plugin: Plugin) -> "Release":
        return cls(shutil.copytree(Path(__file__).parent / "charts/counted", folder / "counted"), executions, plugin)

    def command(self, **values: object) -> list[str | Path]:
        file = self.chart.with_name("values.json")
        file.write_text(json.dumps({"hostPath": self.executions.host_path, **values}))
        waiting = ["--wait", "--wait-for-jobs", "--timeout", "150s"]
        return ["upgrade", "--install", "counted", self.chart, "--values", file, *waiting]

    def deploy(self, helm: Helm, options: Sequence[str] = (), check: bool = True, **values: object) -> Result:
        """Take a plan, deploy, and check that the plan came true."""
        command = self.command(**values)
        dry_run = self.plugin(helm, *command, "--dry-run=server", "--output=json", options=options, check=check)
        if dry_run.returncode:
            result = self.plugin(helm, *command, options=options, check=False)
            assert result.returncode, f"only the dry run failed: {dry_run.stderr}"
            return result
        manifests, events = Deploy.parse(dry_run.stdout)
        client = connect(os.environ["KUBECONFIG"], namespace=helm.namespace)
        plan = [each.forecast for each in Planner(client, manifests, "helm").plan(events)]
        before = _launched(helm.namespace)
        result = self.plugin(helm, *command, options=options, check=check)
        assert len(_launched(helm.namespace) - before) == sum(each.action in LAUNCHING for each in plan), plan
        if any(each.action == "fail" or each.stays_failed for each in plan):
            assert result.returncode, plan
        return result

    def bump_chart_version(self) -> None:
        file = self.chart / "Chart.yaml"
        file.write_text(file.read_text().replace("version: 1.0.0", "version: 1.0.1"))


def _launched(namespace: str) -> set[str]:
    """The UIDs of the real Jobs. One that its TTL has taken is still in a ledger."""
    found = json.loads(run("kubectl", "get", "jobs,configmaps", "--namespace", namespace, "--output=json").stdout)[
        "items"
    ]
    jobs = [each["metadata"] for each in found if each["kind"] == "Job" and "managedBy" not in each["spec"]]
    runs = [entry for each in found for entry in json.loads(each.get("data", {}).get("runs.json", "[]"))]
    return {each["uid"] for each in (*jobs, *runs) if each.get("uid")}
