"""The operator as a process under the chart's RBAC, and what can be told of it from outside."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import yaml

from jobledger.core.manifest.tree import Tree

_CHART = Path(__file__).parents[2] / "chart"
_PORT = 18080
_USER = "system:serviceaccount:default:jobledger"


def kubectl(*arguments: str, stdin: str = "") -> str:
    return subprocess.run(["kubectl", *arguments], input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def wait(what: str, condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"bench: waited {seconds} s for {what}")
        time.sleep(0.1)


def install(folder: Path) -> None:
    """Install the chart but for its pod, and write a kubeconfig for its ServiceAccount."""
    only = [f"--show-only=templates/{name}.yaml" for name in ("crds", "serviceaccount", "rbac-*")]
    rendered = subprocess.check_output(["helm4", "template", "jobledger", _CHART, *only], text=True)
    kubectl("apply", "--filename=-", stdin=rendered)
    wait("the CRD", lambda: subprocess.run(["kubectl", "get", "managedjobs"], capture_output=True).returncode == 0)
    config = yaml.safe_load(Path(os.environ["JOBLEDGER_TEST_KUBECONFIG"]).read_text())
    config["users"][0]["user"] = {"token": kubectl("create", "token", "jobledger", "--duration=12h").strip()}
    (folder / "kubeconfig").write_text(json.dumps(config))


class Operator:
    def __init__(self, pid: int) -> None:
        self._proc = Path("/proc", str(pid))

    def is_ready(self) -> bool:
        return _get("/readyz").startswith("ok")

    def has_reconciled(self, stems: int) -> bool:
        """It is asked many times a second, so for these two alone: every stem's series would outweigh the work."""
        wanted = "name[]=jobledger_reconcile_seconds_count&name[]=jobledger_queue_depth"
        series = dict(re.findall(r"(?m)^jobledger_(\w+) (\S+)$", _get(f"/metrics?{wanted}")))
        return float(series["reconcile_seconds_count"]) >= stems and not float(series["queue_depth"])

    def cpu_seconds(self) -> float:
        fields = (self._proc / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mebibytes(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", (self._proc / "status").read_text())[0]) / 1024


@contextmanager
def running(folder: Path) -> Iterator[Operator]:
    program = Path(sys.executable).with_name("jobledger-operator")
    options = [f"--kubeconfig={folder / 'kubeconfig'}", "--lease=jobledger", f"--port={_PORT}"]
    with (folder / "operator.log").open("a") as log:
        process = subprocess.Popen([program, *options], env=os.environ | {"MALLOC_ARENA_MAX": "2"}, stderr=log)
    try:
        yield Operator(process.pid)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def audited() -> Iterator[list[Tree]]:
    """Fills a list, on leaving, with the operator's requests meanwhile."""
    requests: list[Tree] = []
    with Path(os.environ["JOBLEDGER_CLUSTER_DIR"], "audit.jsonl").open() as log:
        log.seek(0, os.SEEK_END)
        yield requests
        events = (json.loads(line) for line in log if _USER in line and line.startswith("{") and line.endswith("}\n"))
        requests += {event["auditID"]: event for event in events}.values()


def _get(path: str) -> str:
    connection = HTTPConnection("127.0.0.1", _PORT, timeout=60)
    with suppress(ConnectionError):
        connection.request("GET", path)
        return connection.getresponse().read().decode()
    return ""
