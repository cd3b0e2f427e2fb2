"""The copy of a repository that Argo CD hands over. Nothing that an Application names may lie outside it."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jobledger.core.text.redact import redact
from jobledger_postrender.errors import RenderError, UsageError


class Checkout(NamedTuple):
    root: Path
    folder: Path
    """The Application's own."""
    above: PurePosixPath = PurePosixPath("/")
    """The path of `root` in the repository."""

    @classmethod
    def around(cls, folder: Path, source_path: str) -> "Checkout":
        """Argo CD does not name the root, and under `manifest-generate-paths` it sends only a part of the path."""
        root = folder = folder.resolve()
        above = PurePosixPath(os.path.normpath("/" + source_path.lstrip("/")))
        while above.name and above.name == root.name:
            root, above = root.parent, above.parent
        return cls(root, folder, above)

    def confined(self, path: Path, subject: str) -> Path:
        """Where a path leads, with its links followed."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            raise UsageError(f"{subject} is outside the repository; commit it there")
        return real

    def place(self, name: str) -> Path:
        """As in Argo CD, a name is relative to the Application's folder, or with a leading slash to the root."""
        if not name.startswith("/"):
            return self.folder / name
        return self.root / name.removeprefix(f"{self.above}/").lstrip("/")

    def file(self, name: str, parameter: str) -> Path:
        subject = f"parameter {parameter}: {name[:200]}"
        path = self.confined(self.place(name), subject)
        if not os.path.isfile(path):
            raise UsageError(f"{subject} is no file of the repository; give its path from the Application's folder")
        return path

    def run(self, *command: str, environment: Mapping[str, str]) -> bytes:
        """What a tool prints in the Application's folder, if it succeeds."""
        try:
            result = subprocess.run(
                command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
            )
        except OSError as error:
            raise RenderError(f"cannot run {command[0]}: {error.strerror}; check the sidecar's image") from None
        if result.returncode:
            said = redact(result.stderr.decode(errors="replace")).strip() or f"exit status {result.returncode}"
            raise RenderError(f"{command[0]} {command[1]} failed: {said}")
        return result.stdout
