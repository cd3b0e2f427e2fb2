"""`jobledger status` against a real cluster."""

import json
from pathlib import Path

from tests.live.harness import BUSYBOX, Helm, Namespace, Result, job, run, wait_for
from tests.live.hooks import Hooks, hook
from tests.live.plugin import Plugin


def status(ns: Namespace, *arguments: str | Path) -> Result:
    return run("jobledger", "status", "-n", ns.name, *arguments, check=False)


def test_it_explains_a_hook_that_helm_has_deleted(ns: Namespace, helm4: Helm, plugin: Plugin, tmp_path: Path) -> None:
    Hooks(ns, helm4, plugin, tmp_path / "chart").deploy(hook("migrate", "echo no such table; exit 3"), passes=False)
    _, row, *log = status(ns).stdout.splitlines()
    assert row.split()[:3] == ["migrate", "Hook", "failed"]
    assert log == ["", "Last log lines of migrate:", "  no such table"]
    assert run("jobledger", "logs", "migrate", "-n", ns.name).stdout == "no such table\n"


def test_it_reads_rendered_jobs_that_have_no_ledger(ns: Namespace) -> None:
    unset = [{"name": "URL", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "url"}}}]
    jobs = [job("broken", "echo bad input; exit 2"), job("done", "true"), job("stuck", "true", env=unset)]
    manifests = "\n---\n".join(map(json.dumps, jobs))
    other = job("other", "true")
    other["metadata"]["labels"] = {"team": "data"}
    ns.apply(run("jobledger", "render", f"--release={ns.name}", stdin=manifests).stdout, other)
    ns.kubectl("create", "cronjob", "report", f"--image={BUSYBOX}", "--schedule=0 0 29 2 *")

    def seen() -> list[tuple]:
        rows = json.loads(status(ns, "-o", "json").stdout)
        return [(row["stem"], row["state"], row["exitCode"], row["reason"], row["log"]) for row in rows]

    expected = [
        ("broken", "failed", 2, "Error", "bad input"),
        ("done", "completed", 0, "Completed", ""),
        ("other", "completed", 0, "Completed", ""),
        ("report", "pending", None, "Scheduled", ""),
        ("stuck", "failing", None, "CreateContainerConfigError", ""),
    ]
    wait_for(seen, until=lambda rows: rows == expected)
    assert ns.names("configmaps", "jobledger.dev/ledger") == []

    def rows(*arguments: str) -> list[list[str]]:
        return [line.split()[:3] for line in status(ns, *arguments).stdout.split("\n\n")[0].splitlines()[1:]]

    assert rows("-l", "team=data") == [["other", "Job", "completed"]]
    assert rows("-A", "--release", ns.name) == [[ns.name, stem, "Job"] for stem in ("broken", "done", "stuck")]


def test_a_missing_permission_is_one_line(ns: Namespace, tmp_path: Path) -> None:
    config = json.loads(ns.kubectl("config", "view", "--minify", "--flatten", "--output=json").stdout)
    config["users"][0]["user"] = {"token": ns.kubectl("create", "token", "default").stdout.strip()}
    (file := tmp_path / "kubeconfig").write_text(json.dumps(config))
    result = status(ns, "--kubeconfig", file)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"jobledger: cannot list configmaps in {ns.name}: configmaps is forbidden")
    assert line.endswith("; ask for that permission")
