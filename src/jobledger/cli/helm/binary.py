"""The user's Helm, and what it says of itself."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from jobledger.core.errors import JobledgerError
from jobledger.core.text.excerpts import one_line

_HELP_LINE = r"(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  "


class HelpFlag(NamedTuple):
    """A flag in Helm's help."""

    name: str
    takes_value: bool
    is_global: bool


class Binary:
    def __init__(self, verb: str) -> None:
        self.binary, self.verb = os.environ.get("HELM_BIN") or "helm", verb

    @cached_property
    def major(self) -> int:
        return 3 if self.output(["version", "--short"]).startswith("v3") else 4

    @cached_property
    def flags(self) -> dict[str, HelpFlag]:
        """The verb's, under each of their names. One whose value is optional takes it only after `=`."""
        own, _, inherited = self.output([self.verb, "--help"]).partition("\nFlags:")[2].partition("\nGlobal Flags:")
        return {
            spelling: HelpFlag(name, bool(kind) and "[=" not in kind, is_global)
            for is_global, part in ((False, own), (True, inherited))
            for letter, name, kind in re.findall(_HELP_LINE, part)
            for spelling in filter(None, (letter, name))
        }

    def takes_value(self, flag: str) -> bool:
        if not shutil.which(self.binary):  # Whatever needs Helm will say so. A misspelt flag of ours does not.
            return False
        if flag in self.flags:
            return self.flags[flag].takes_value
        # The help leaves out deprecated flags, and those for logging.
        return "flag needs an argument" in self._run([self.verb, "--help", flag]).stderr

    def settings(self, flags: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
        """What Helm makes of these global flags, its variables and the kubeconfig."""
        return dict(re.findall(r'(?m)^(\w+)="(.*)"$', self.output(["env", *flags], environment)))

    def output(self, arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
        result = self._run(arguments, environment)
        if result.returncode:
            raise JobledgerError(f"helm {arguments[0]} failed: {one_line(result.stderr.rpartition('Error: ')[2])}")
        return result.stdout

    def start(self, arguments: Sequence[str], environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        return subprocess.Popen([self.binary, *arguments], env=environment, close_fds=False)

    def _run(
        self, arguments: Sequence[str], environment: Mapping[str, str] | None = None
    ) -> "subprocess.CompletedProcess[str]":
        try:  # Helm inherits our descriptors, as it would the shell's: a flag may name one.
            return subprocess.run(
                [self.binary, *arguments], capture_output=True, text=True, env=environment, close_fds=False
            )
        except OSError as error:
            raise JobledgerError(f"cannot run {self.binary}: {error.strerror}; install Helm, or set HELM_BIN") from None
