"""The play's end of the pipe to the writer. Nothing that goes wrong beyond it reaches the play.

The writer is a process because Ansible forks for every task: a thread that was inside OpenSSL at that moment would
leave the worker with a lock that nobody releases.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from .entries import Tree

# The writer gives up by itself sooner, unless it is starved.
_LONGEST_WAIT = 8


class Channel:
    def __init__(self, settings: Tree) -> None:
        plugins = Path(__file__).parents[1]
        self._process = subprocess.Popen(
            [sys.executable, "-BS", "-m", "plugin_utils.writer", json.dumps(settings)],
            cwd=plugins,
            env=os.environ | {"PYTHONPATH": str(plugins)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            # It outlives an interrupt, to report how far the play came.
            start_new_session=True,
        )

    def send(self, event: Tree) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(json.dumps(event).encode() + b"\n")
            self._process.stdin.flush()

    def close(self) -> str | None:
        """Wait for the last write. Returns what kept that from happening."""
        # Closing the pipe would not do: a worker that lingers holds it open.
        self.send({})
        try:
            self._process.wait(_LONGEST_WAIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return "the writer did not finish in time"
        if not self._process.returncode:
            return None
        assert self._process.stderr
        last_words = self._process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        return last_words or f"the writer ended with status {self._process.returncode}"
