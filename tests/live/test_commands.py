"""`run`, `logs`, `wait`, `delete` and the Python API against a real cluster."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import jobledger
from tests.live.harness import ROOT, Executions, Namespace, Object, job, run, wait_for
from tests.live.operator.harness import held_until, release


def cli(ns: Namespace, *arguments: str, manifest: Object | None = None) -> tuple[int, str, str]:
    result = run("jobledger", *arguments, "-n", ns.name, stdin=json.dumps(manifest), check=False)
    return result.returncode, result.stdout, result.stderr


def test_run_follow_and_delete(ns: Namespace, executions: Executions) -> None:
    held = job("migrate", f"echo begun; {held_until('go')}; echo ended", executions=executions)
    broken = job("migrate", r"printf 'no table\033[2J\n'; exit 7")
    assert cli(ns, "run", "-f-", manifest=held) == (0, "job/migrate created\n", "")
    refused = "jobledger: Job migrate is unfinished, and differs from standard input; wait, or pass --replace\n"
    assert cli(ns, "run", "-f-", manifest=broken) == (1, "", refused)

    with subprocess.Popen(["jobledger", "logs", "-f", "migrate", "-n", ns.name], stdout=subprocess.PIPE) as logs:
        try:
            assert logs.stdout.readline() == b"begun\n"
            release(ns, executions, "go")
            assert (logs.communicate(timeout=120)[0], logs.returncode) == (b"ended\n", 0)
        finally:
            logs.kill()
    assert cli(ns, "wait", "migrate") == (0, "migrate completed\n", "")

    assert cli(ns, "run", "-f-", "--wait", manifest=broken) == (
        3,
        "job/migrate created\n",
        "Last log lines:\n  no table\\x1b[2J\n"
        f"jobledger: Job {ns.name}/migrate failed: container main exited with code 7 (1 failed attempt)\n",
    )
    assert cli(ns, "delete", "migrate", "--wait") == (0, "job/migrate deleted\n", "")
    assert ns.names("jobs,pods") == []


@pytest.mark.parametrize("naming", [{"name": "migrate"}, {"generateName": "migrate-"}], ids=["name", "generateName"])
def test_replacing(ns: Namespace, naming: Object) -> None:
    client = jobledger.connect(namespace=ns.name)
    manifest = job("", "sleep 600") | {"metadata": naming}
    first = jobledger.run_replaceable_job(manifest, client=client)
    (old_pod,) = wait_for(lambda: ns.names("pods"))
    assert jobledger.run_replaceable_job(manifest, client=client) == first._replace(created=False)

    both = {"name": "DSN", "value": "hunter2", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    invalid = job("", "true", env=[both]) | {"metadata": naming}
    with pytest.raises(jobledger.ClusterError, match=r"^Job migrate is invalid: spec\.template") as refusal:
        jobledger.run_replaceable_job(invalid, replace=True, client=client)
    assert "hunter2" not in str(refusal.value)
    assert "deletionTimestamp" not in ns.get("job", first.name)["metadata"]

    second = jobledger.run_replaceable_job(manifest, replace=True, timeout=300, client=client)
    assert old_pod not in ns.names("pods")
    (live,) = ns.items("jobs", f"jobledger.dev/version={jobledger.__version__}")
    assert live["metadata"]["uid"] == second.uid != first.uid
    with pytest.raises(jobledger.JobLost):
        jobledger.wait_for_job(first.name, uid=first.uid, client=client)


def test_the_documented_examples_print_what_they_say(ns: Namespace, tmp_path: Path) -> None:
    config = json.loads(ns.kubectl("config", "view", "--minify", "--flatten", "--output=json").stdout)
    config["contexts"][0]["context"]["namespace"] = ns.name
    (file := tmp_path / "kubeconfig").write_text(json.dumps(config))
    program = "".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/api.md").read_text()))
    printed = run("env", f"KUBECONFIG={file}", sys.executable, "-c", program).stdout
    assert printed.splitlines() == re.findall(r"  # (.*)", program) != []
