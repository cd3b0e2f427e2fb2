"""The commands that deploy and mend, run as a user runs them."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.live.harness import Helm, Result, run, wait_for


def _environment(helm: Helm) -> dict[str, str]:
    return helm.env | {"HELM_BIN": f"helm{helm.major}"}


def jobledger(helm: Helm, *arguments: str | Path, stdin: str = "", check: bool = True) -> Result:
    """In that Helm's namespace, and with no plugin installed."""
    return run("jobledger", *arguments, stdin=stdin, check=check, env=_environment(helm))


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen
    stderr: Path

    def wait_until_it_says(self, words: str) -> str:
        return wait_for(self.stderr.read_text, 150, until=lambda said: words in said)


@contextmanager
def running(helm: Helm, folder: Path, *arguments: str | Path) -> Iterator[Running]:
    """In a process group of its own, as a shell would start it."""
    with (folder / "stderr").open("w") as stderr:
        command = ["jobledger", *arguments]
        process = subprocess.Popen(
            command, env=_environment(helm), stdout=subprocess.DEVNULL, stderr=stderr, start_new_session=True
        )
    try:
        yield Running(process, folder / "stderr")
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
