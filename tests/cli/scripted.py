"""The command, run against a local server that lists whatever a test has put there."""

import gc
import io
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from jobledger.cli.main import main
from jobledger.core.manifest.tree import Tree
from tests.kube.server import Server, listing, serving

PROGRAM = Path(sys.executable).with_name("jobledger")
_A_CHANGE = b'{"type": "MODIFIED", "object": {}}\n'


@dataclass
class Routes:
    """Takes the place of a server's `answers`. Each is found by the last word of the request's path.

    One may be a function of the request. That named `watch` is for every watch.
    """

    server: Server
    answers: dict[str, Any]

    def pop(self, _: int) -> Any:
        path, _query, query = self.server.requests[-1].line.partition("?")
        answers = {"watch": (200, _A_CHANGE)} | self.answers
        answer = answers.get("watch" if "watch=1" in query else path.rpartition("/")[2], [])
        answer = answer(self.server.requests[-1]) if callable(answer) else answer
        return listing(*answer) if isinstance(answer, list) else answer


@dataclass
class Terminal:
    server: Server
    patch: pytest.MonkeyPatch
    capture: pytest.CaptureFixture[str]

    def holds(self, **answers: Any) -> None:
        self.server.answers = Routes(self.server, answers)

    def __call__(self, *arguments: str | Path, stdin: str = "") -> tuple[int, str, str]:
        """In this process, which saves a second for each call. Not for commands that start watches."""
        self.patch.setattr(sys, "argv", ["jobledger", *map(str, arguments)])
        self.patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as ended:
            main()
        gc.enable()  # A render turns it off.
        return ended.value.code, *self.capture.readouterr()

    def error(self, *arguments: str | Path, code: int = 1) -> str:
        """The one line of a command that fails."""
        status, out, err = self(*arguments)
        assert (status, out, err.count("\n")) == (code, "", 1), err
        return err.replace(str(self.server.kubeconfig), "FILE").removeprefix("jobledger: ").removesuffix("\n")

    @contextmanager
    def started(self, *arguments: str, **how: Any) -> Iterator[subprocess.Popen[str]]:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
        with subprocess.Popen([PROGRAM, *arguments], text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def terminal(folder: Path, patch: pytest.MonkeyPatch, capture: pytest.CaptureFixture[str]) -> Iterator[Terminal]:
    for name in [name for name in os.environ if name.startswith(("HELM_", "NO_COLOR"))]:
        patch.delenv(name)
    with serving(folder) as server:
        patch.setenv("KUBECONFIG", str(server.kubeconfig))
        patch.setenv("JOBLEDGER_DEBUG", "1")
        (made := Terminal(server, patch, capture)).holds()
        yield made


def managed(status: Tree, generation: int = 1, version: str = "h0123456789") -> Tree:
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "localhost/busybox:1"}]}
    return {
        "metadata": {"namespace": "shop", "name": "migrate", "uid": "owner", "generation": generation},
        "spec": {"hash": version, "jobTemplate": {"spec": {"template": {"spec": pod}}}},
        "status": {"observedGeneration": 1, "hash": "h0123456789"} | status,
    }
