"""Real Helm 3 and Helm 4, confined to a private home."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHOP = ROOT / "examples" / "shop"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jobledger"
TOOLS = Path(os.environ.get("JOBLEDGER_CACHE") or CACHE) / "bin"
RENAMED = re.compile(r"^  name: shop-migrate-h[0-9a-f]{10}$", re.MULTILINE)

Result = subprocess.CompletedProcess[str]


@dataclass
class HelmHome:
    path: Path
    env: dict[str, str] = field(default_factory=dict)

    @property
    def plugins(self) -> Path:
        return self.path / "helm" / "plugins"

    def helm(self, major: int, *args: object, check: bool = True, stdin: str = "", **env: str) -> Result:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        private = {
            "HELM_DATA_HOME": str(self.path / "helm"),
            "HELM_CACHE_HOME": str(self.path / "cache"),
            "HELM_CONFIG_HOME": str(self.path / "config"),
            "KUBECONFIG": os.devnull,
            "PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}",
        }
        result = subprocess.run(
            [TOOLS / f"helm{major}", *map(str, args)],
            env=inherited | private | self.env | env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == 0 or not check, result.stdout + result.stderr
        return result

    def install(self, major: int, source: Path | str, *, check: bool = True, **env: str) -> Result:
        unsigned = ["--verify=false"] if major == 4 and isinstance(source, str) else []
        return self.helm(major, "plugin", "install", source, *unsigned, check=check, **env)

    def contents(self) -> list[str]:
        return sorted(path.name for path in self.plugins.iterdir())


def printed_executable(install: Result) -> str:
    """The path that an install tells Helm 3 users to pass."""
    match = re.search(r'^Helm 3: --post-renderer "(.+)"$', install.stdout, re.MULTILINE)
    assert match, install.stdout
    return match[1]


def copy_source(target: Path) -> Path:
    """Copies what the plugin is built from, so that a test may change or watch it."""
    target.mkdir(parents=True)
    for name in ("plugin.yaml", "pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, target)
    for name in ("src", "postrender", "hooks"):
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    return target


def commit(source: Path) -> None:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Change"]):
        subprocess.run(["git", *identity, *command], cwd=source, check=True, capture_output=True)
