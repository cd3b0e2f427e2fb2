"""Files that can be read only once, for commands that render more than once.

What comes from standard input, `<(...)` or a FIFO is often a decrypted secret. It is held in memory, and each reader
gets it through a new pipe, so it never reaches a disk or a command line.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import click

from jobledger.cli.helm.command_line import Flag
from jobledger.core.errors import JobledgerError
from jobledger.pipes import piped

Rename = Callable[[str], str | None]
"""The name to give in place of a file's, or None to leave it as it is spelt."""

_ESCAPED_ITEM = r"(?:\\.|[^\\,])"
_ASSIGNMENT = rf"(?s)(?P<key>(?:\\.|[^\\=])*=(?P<list>\{{)?)(?P<files>(?(list)(?:\\.|[^\\}}])*|{_ESCAPED_ITEM}*))"


class Pipes:
    def __init__(self) -> None:
        self._held: dict[str, bytes] = {}

    @contextmanager
    def refilled(self, flags: Sequence[Flag]) -> Iterator[list[Flag]]:
        """The flags, naming a new pipe wherever they named one. It is good for this process or a child."""
        with ExitStack() as stack:

            @cache  # One that is named twice is empty the second time, as it would be for Helm.
            def rename(name: str) -> str | None:
                scheme, mark, path = name.rpartition("://")  # As a downloader plugin takes it.
                path = "-" if path.strip() == "-" else path
                if path not in self._held:
                    if not _is_read_once(path):
                        return None
                    self._held[path] = read_file(path)
                return scheme + mark + stack.enter_context(piped(self._held[path], inheritable=True))

            yield [
                Flag(name, _FILES_IN[name](value, rename) if value and name in _FILES_IN else value)
                for name, value in flags
            ]


def is_pipe(path: str) -> bool:
    return os.path.exists(path) and Path(path).is_fifo()


def _is_read_once(path: str) -> bool:
    """Outside Linux, even a plain file that is opened by its descriptor is not read from the start again."""
    return is_pipe(path) or path in ("-", "/dev/stdin") or path.startswith("/dev/fd/")


def read_file(path: str, limit: int = -1) -> bytes:
    try:
        with click.open_file(path, "rb") as file:
            data: bytes = file.read(limit)
    except OSError as error:
        raise JobledgerError(f"cannot read {path}: {error.strerror}; check the path") from None
    return data


def _one(value: str, rename: Rename) -> str:
    return rename(value) or value


def _listed(value: str, rename: Rename) -> str:
    """A line of CSV."""
    return re.sub(
        r'"((?:[^"]|"")*)"|[^,]+', lambda item: rename((item[1] or item[0]).replace('""', '"')) or item[0], value
    )


def _assigned(value: str, rename: Rename) -> str:
    """`a=FILE,b={FILE,FILE}`, in which a backslash escapes."""

    def file(item: re.Match[str]) -> str:
        return rename(re.sub(r"(?s)\\(.)", r"\1", item[0])) or item[0]

    return re.sub(_ASSIGNMENT, lambda each: each["key"] + re.sub(f"(?s){_ESCAPED_ITEM}+", file, each["files"]), value)


_FILES_IN: dict[str, Callable[[str, Rename], str]] = {"--values": _listed, "--set-file": _assigned}
_FILES_IN |= dict.fromkeys(("--rules", "--ca-file", "--cert-file", "--key-file", "--keyring"), _one)
