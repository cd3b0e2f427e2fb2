"""A release of charts/counted, whose Job counts its executions."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.live.harness import Executions, Helm, Result
from tests.live.plugin import Plugin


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
        return self.plugin.deploy(helm, *self.command(**values), options=options, check=check)

    def bump_chart_version(self) -> None:
        file = self.chart / "Chart.yaml"
        file.write_text(file.read_text().replace("version: 1.0.0", "version: 1.0.1"))
