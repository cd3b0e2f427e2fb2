"""Two releases in one namespace, each with a Job and a hook of the same stems."""

import json
from pathlib import Path

from tests.live.commands import jobledger
from tests.live.harness import Helm, Namespace, job
from tests.live.hooks import hook


def chart(folder: Path, *manifests: object) -> Path:
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: shared, version: 1.0.0}")
    (folder / "templates/all.yaml").write_text("".join(f"---\n{json.dumps(each)}\n" for each in manifests))
    return folder


def test_each_release_has_its_own_outcome(helm: Helm, ns: Namespace, tmp_path: Path) -> None:
    bad = chart(tmp_path / "bad", job("migrate", "echo no such table; exit 3"), hook("check", "true"))
    good = chart(tmp_path / "good", job("migrate", "echo fine"), hook("check", "true"))

    def states(*flags: str) -> list[str]:
        rows = json.loads(jobledger(helm, "status", "-o", "json", *flags).stdout)
        return [f"{row['stem']} {row['release']} {row['state']}" for row in rows]

    jobledger(helm, "install", "red", bad)
    assert ns.wait_for_job(*ns.names("jobs")) == "Failed"
    planned = json.loads(jobledger(helm, "plan", "blue", good, "-o", "json").stdout)
    assert [(each["why"], each["causes"]) for each in planned if each["stem"] == "migrate"] == [("new", [])]
    jobledger(helm, "install", "blue", good, "--wait", "--wait-for-jobs")

    everything = ["check blue completed", "check red completed", "migrate blue completed", "migrate red failed"]
    assert states() == everything
    unsure = jobledger(helm, "wait", "migrate", check=False)
    assert (unsure.returncode, "the releases blue, red; choose one with --release" in unsure.stderr) == (1, True)
    assert jobledger(helm, "wait", "migrate", "--release=red", check=False).returncode == 3
    assert jobledger(helm, "logs", "-f", "migrate", "--release=red").stdout == "no such table\n"

    jobledger(helm, "rerun", "migrate", "--release=red")
    helm("uninstall", "blue", "--wait")
    assert ns.names("jobs") == []
    assert states("--release=red") == ["check red completed", "migrate red failed"]
    assert jobledger(helm, "wait", "migrate", "--release=blue").stdout == "migrate completed\n"
    assert jobledger(helm, "prune", "--release=blue", "--yes").stderr == "Nothing to prune.\n"
