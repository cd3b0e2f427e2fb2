"""Helm with jobledger as its post-renderer, through a plugin that was really installed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.live.foresight import as_planned
from tests.live.harness import ROOT, Helm, Result
from tests.plugin.home import HelmHome, printed_executable


@dataclass(frozen=True)
class Plugin:
    directory: Path
    executable: str

    @classmethod
    def install(cls, folder: Path) -> "Plugin":
        home = HelmHome(folder)
        return cls(home.plugins, printed_executable(home.install(4, ROOT)))

    def __call__(self, helm: Helm, *arguments: str | Path, options: Sequence[str] = (), check: bool = True) -> Result:
        """Run `helm` with the flag that its version takes. `options` go to the post-renderer."""
        flags = [f"--post-renderer-args={option}" for option in options]
        if helm.major == 3:
            return helm(*arguments, "--post-renderer", self.executable, *flags, check=check)
        env = {"HELM_PLUGINS": str(self.directory)}
        return helm(*arguments, "--post-renderer", "jobledger", *flags, check=check, env=env)

    def deploy(self, helm: Helm, *arguments: str | Path, options: Sequence[str] = (), check: bool = True) -> Result:
        """The same for an install or upgrade, whose plan must come true."""
        return as_planned(partial(self, helm, options=options), helm.namespace, *arguments, check=check)
