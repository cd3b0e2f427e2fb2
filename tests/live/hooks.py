"""Charts made of hook Jobs, deployed by Helm 4 with the recorder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.live.harness import IMAGE, Helm, Namespace, Object, Result, job
from tests.live.plugin import Plugin

# Longer than Helm's timeout, so a recorder that missed its signal would fail the deploy.
GRACE_SECONDS = 600


def hook(name: str, script: str, *, spec: Object | None = None, pod: Object | None = None, **container: Any) -> Object:
    """A hook that Helm deletes however it ends."""
    result = job(name, script, **container)
    result["metadata"]["annotations"] = {
        "helm.sh/hook": "pre-install,pre-upgrade",
        "helm.sh/hook-delete-policy": "hook-succeeded,hook-failed",
    }
    result["spec"] |= spec or {}
    result["spec"]["template"]["spec"] |= {"terminationGracePeriodSeconds": GRACE_SECONDS} | (pod or {})
    return result


@dataclass(frozen=True)
class Hooks:
    ns: Namespace
    helm: Helm
    plugin: Plugin
    chart: Path

    def deploy(self, *manifests: Object, passes: bool, options: tuple[str, ...] = ()) -> Result:
        """Install or upgrade, and check Helm's own verdict and that it has deleted the Jobs."""
        (self.chart / "templates").mkdir(parents=True, exist_ok=True)
        (self.chart / "Chart.yaml").write_text("{apiVersion: v2, name: hooks, version: 1.0.0}")
        (self.chart / "templates/all.yaml").write_text("".join(f"---\n{json.dumps(each)}\n" for each in manifests))
        command = ("upgrade", "--install", "shop", self.chart, "--timeout", "200s")
        result = self.plugin.deploy(
            self.helm, *command, options=("--record", f"--image={IMAGE}", *options), check=passes
        )
        if not passes:
            assert "Job Failed" in result.stderr
        assert self.ns.names("jobs") == []
        return result

    def ledger(self, stem: str) -> dict[str, str]:
        return self.ns.get("configmap", f"jobledger.{stem}")["data"]

    def outcome(self, stem: str) -> tuple[str, str, str]:
        data = self.ledger(stem)
        return data["state"], data["exitCode"], data["reason"]

    def runs(self, stem: str) -> list[Object]:
        return json.loads(self.ledger(stem)["runs.json"])
