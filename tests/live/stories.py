"""A release made of the manifests that a test gives, and deployed with `jobledger upgrade`."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.live.commands import jobledger
from tests.live.harness import BUSYBOX, Executions, Helm, Object, Result, job

# Longer than `run` lets a command take, so a Helm that waits it out fails the test.
TIMEOUT = "--timeout=20m"
WAIT = ("--wait", "--wait-for-jobs")
STOPPED = "; stopping Helm\n"


@dataclass(frozen=True)
class Story:
    helm: Helm
    folder: Path
    executions: Executions

    def job(self, name: str, then: str, *, after: str = "", **spec: object) -> Object:
        """It logs its name first."""
        result = job(name, f"{self.executions.command(name)}; {then}", executions=self.executions)
        result["spec"] |= spec
        if after:
            result["metadata"]["annotations"] = {"jobledger.dev/after": after}
        return result

    def command(self, manifests: list[Object], *flags: str) -> list[str | Path]:
        chart = self.folder / "chart"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
        (chart / "templates/all.yaml").write_text("".join(f"---\n{json.dumps(each)}\n" for each in manifests))
        return ["upgrade", "--install", "shop", chart, TIMEOUT, *flags]

    def deploy(self, manifests: list[Object], *flags: str, code: int = 0, stdin: str = "") -> Result:
        result = jobledger(self.helm, *self.command(manifests, *flags), check=False, stdin=stdin)
        assert result.returncode == code, result.stderr
        return result

    @property
    def atomic(self) -> str:
        return "--atomic" if self.helm.major == 3 else "--rollback-on-failure"

    @property
    def force(self) -> tuple[str, ...]:
        """Helm 4 replaces objects only where it does not apply them on the server."""
        return ("--force",) if self.helm.major == 3 else ("--force-replace", "--server-side=false")

    def history(self) -> list[str]:
        return [each["status"] for each in json.loads(self.helm("history", "shop", "--output=json").stdout)]


def web(script: str = "true", **annotations: str) -> Object:
    """A Deployment that is ready once `script` has passed."""
    main = {"name": "web", "image": BUSYBOX, "command": ["sleep", "3600"]}
    first = {"name": "first", "image": BUSYBOX, "command": ["sh", "-c", script]}
    pod = {"terminationGracePeriodSeconds": 0, "initContainers": [first], "containers": [main]}
    labels = {"app": "web"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    metadata = {"name": "web", "annotations": {f"jobledger.dev/{key}": value for key, value in annotations.items()}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def settings(value: str) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"value": value}}
