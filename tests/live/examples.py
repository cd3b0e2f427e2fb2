"""A private copy of examples/, run as its reader would run it, and the pods that this started."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tests.live.harness import IMAGE, ROOT, Namespace, Result, run, wait_for


@dataclass(frozen=True)
class Examples:
    folder: Path
    ns: Namespace
    logs: dict[str, str] = field(default_factory=dict)

    @classmethod
    def copy(cls, folder: Path, ns: Namespace) -> "Examples":
        """With a kubeconfig whose context is in that namespace."""
        examples = cls(shutil.copytree(ROOT / "examples", folder / "examples"), ns)
        for file in examples.folder.rglob("*.yaml"):
            file.write_text(file.read_text().replace("localhost/jobledger:dev", IMAGE))
        config = json.loads(ns.cluster.kubectl("config", "view", "--minify", "--flatten", "--output=json").stdout)
        config["contexts"][0]["context"]["namespace"] = ns.name
        (examples.folder / "kubeconfig").write_text(json.dumps(config))
        (examples.folder / "kubeconfig").chmod(0o600)
        return examples

    def run(self, *command: str | Path, env: Mapping[str, str] | None = None, check: bool = True) -> Result:
        environment = {**(env or os.environ), "KUBECONFIG": str(self.folder / "kubeconfig")}
        return run(*command, env=environment, check=check)

    def shell(self, script: str, check: bool = True) -> Result:
        """In the examples' folder."""
        return self.run("bash", "-eo", "pipefail", "-c", f'cd "$0"; {script}', self.folder, check=check)

    def edit(self, file: str, old: str, new: str) -> None:
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def runs(self, prefix: str = "") -> list[str]:
        """The last line of every Job's pod that this or an earlier call has seen, once all Jobs have finished."""
        for name in self.ns.names("jobs"):
            self.ns.wait_for_job(name)
        for pod in (each["metadata"] for each in self.ns.items("pods", "batch.kubernetes.io/job-name")):
            if pod["uid"] not in self.logs and pod["name"].startswith(prefix):
                self.logs[pod["uid"]] = wait_for(lambda name=pod["name"]: self.ns.logs(name).splitlines()[-1])
        return list(self.logs.values())
