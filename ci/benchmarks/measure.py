"""Timing whole processes on a machine that may be busy."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Command(NamedTuple):
    words: list[str | Path]
    stdin: Path = Path(os.devnull)
    status: int = 0
    """The exit status that it must have."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:.0f} ms ({self.cpu_seconds * 1000:.0f} CPU), {self.mebibytes:.0f} MiB"


class Row(NamedTuple):
    case: str
    figures: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = f"  [{self.target}: {'met' if self.met else 'MISSED'}]" if self.target else ""
        return f"{self.case:<34} {self.figures}{verdict}"


def compare(commands: list[Command], rounds: int) -> list[Cost]:
    """Each command's least times and greatest memory. They take turns, so that all meet the same load."""
    samples = zip(*([_once(command) for command in commands] for _ in range(rounds)), strict=True)
    return [
        Cost(min(c.seconds for c in costs), min(c.cpu_seconds for c in costs), max(c.mebibytes for c in costs))
        for costs in samples
    ]


def _once(command: Command) -> Cost:
    with command.stdin.open("rb") as stdin:
        start = time.perf_counter()
        process = subprocess.Popen(command.words, stdin=stdin, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != command.status:
        sys.exit(f"bench: {command.words[0]} exited {process.returncode}")
    # A child's peak is never reported below its parent's, so benchmarks must not hold large inputs in memory.
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak)


def install(folder: Path) -> Path:
    """Install jobledger as users get it, from a wheel and with bytecode. Returns the folder of its programs."""
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, folder], check=True)
    wheels = Path(os.environ["JOBLEDGER_CACHE"], "wheels")
    source = ["--no-index", "--find-links", wheels] if wheels.is_dir() else []
    pinned = ["--requirements", ROOT / "requirements.txt", "--refresh-package", "jobledger"]
    command = ["uv", "pip", "install", "--quiet", "--python", folder, "--compile-bytecode", *source, *pinned, ROOT]
    subprocess.run(command, check=True)
    return folder / "bin"
