"""The tool cache, and the stamps that make each piece of set-up happen once."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(os.environ["JOBLEDGER_ROOT"])
CACHE = Path(os.environ["JOBLEDGER_CACHE"])
BIN = CACHE / "bin"


def ensure(title: str, folder: Path, inputs: list[str], build: Callable[[], None]) -> None:
    """Call `build` unless `folder` was last completed from the same `inputs`.

    The stamp is written last, so an interrupted build is redone. It lives inside the folder, so
    deleting the folder is a safe way to ask for a rebuild.
    """
    stamp = folder / ".jobledger-stamp"
    wanted = hashlib.sha256("\0".join(inputs).encode()).hexdigest()

    def done() -> bool:
        return stamp.exists() and stamp.read_text() == wanted

    if done():
        return
    BIN.mkdir(parents=True, exist_ok=True)
    with (CACHE / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if done():  # by whoever held the lock
            return
        print(f"setup: {title}", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        build()
        stamp.write_text(wanted)


def link(name: str, program: Path) -> None:
    """Put `program` in the cache's bin folder as `name`."""
    if not program.exists():
        raise SystemExit(f"setup: {program} is missing; delete {CACHE} and try again")
    path = BIN / name
    if path.resolve() == program.resolve():
        return
    BIN.mkdir(exist_ok=True)
    # A rename never leaves a moment without the tool, which another checkout may be using.
    draft = BIN / f".{name}.{os.getpid()}"
    draft.symlink_to(program)
    draft.replace(path)
