"""A pod that someone deletes under a deploy, with no operator."""

import json
from pathlib import Path

import pytest

from tests.live.commands import jobledger, running
from tests.live.harness import Executions, Helm, Namespace, wait_for
from tests.live.plugin import Plugin
from tests.live.release import Release

FORCE = ("--force", "--grace-period=0")


@pytest.mark.parametrize(
    ("major", "how"), [(3, FORCE), (4, FORCE), (4, ("--grace-period=1",))], ids=["helm3", "helm4", "graceful"]
)
def test_one_pod_ran_and_it_was_deleted(
    major: int, how: tuple[str, ...], ns: Namespace, executions: Executions, plugin: Plugin, tmp_path: Path
) -> None:
    helm = Helm(major, tmp_path / "helm", ns.name)
    command = Release.create(tmp_path, executions, plugin).command(then="sleep 600")
    with running(helm, tmp_path, *command) as deploy:
        deploy.wait_until_it_says("migrate running")
        (pod,) = ns.names("pods")
        ns.kubectl("delete", "pod", pod, *how)
        said = deploy.wait_until_it_says("migrate failed")
    message = f"pod {pod} was deleted before it finished (1 failed attempt)"
    assert f"migrate failed: PodDeleted: {message}" in said

    def seen() -> tuple[object, ...]:
        (row,) = json.loads(jobledger(helm, "status", "-o", "json").stdout)
        return row["state"], row["attempts"], row["reason"], row["message"]

    wait_for(seen, 20, until=lambda row: row == ("failed", 1, "PodDeleted", message))
    ns.kubectl("delete", "configmap", "jobledger.migrate")
    assert seen()[:3] == ("failed", 1, "PodVanished")
    assert executions.count() == 1
