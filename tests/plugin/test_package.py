"""The Python package as users get it: built, or from a git URL, and run far from the checkout."""

import os
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from jobledger.core.version import __version__
from tests.live.harness import run
from tests.plugin.home import RENAMED, ROOT, SHOP, TOOLS, commit

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
WHEEL, SDIST = f"jobledger-{__version__}-py3-none-any.whl", f"jobledger-{__version__}.tar.gz"
PINNED = f"--constraint={ROOT / 'requirements.txt'}"
# A program's module imports all that it needs, and the operator reads the collection from the package.
LOAD_EVERYTHING = """
import importlib.metadata, sys, jobledger
from jobledger.core.ansible.callback import sources
assert jobledger.__file__.startswith(sys.prefix), jobledger.__file__
assert all(sources().values())
print(*sorted(each.name for each in importlib.metadata.distribution("jobledger").entry_points if each.load()))
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The wheel is built from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    run(TOOLS / "uv", "build", ROOT, f"--out-dir={folder}", f"--build-constraints={ROOT}/ci/requirements-build.txt")
    return folder


@pytest.fixture
def git_url(source: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> str:
    commit(source)
    monkeypatch.chdir(tmp_path)
    return f"git+{source.as_uri()}"


def files(folder: str, relative_to: Path) -> set[str]:
    found = (path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(relative_to)) for path in found}


def assert_it_works(programs: Path, python: Path) -> None:
    assert run(programs / "jobledger", "--version").stdout == f"jobledger {__version__}\n"
    rendered = run(TOOLS / "helm3", "template", "shop", SHOP, "--post-renderer", programs / "jobledger-postrender")
    assert RENAMED.search(rendered.stdout)
    assert run(python, "-c", LOAD_EVERYTHING).stdout.split() == sorted(PROJECT["project"]["scripts"])


def test_the_wheel_holds_the_packages_and_the_sdist_what_the_rest_is_built_from(dist: Path) -> None:
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    with zipfile.ZipFile(dist / WHEEL) as wheel, tarfile.open(dist / SDIST) as sdist:
        installed, sources = set(wheel.namelist()), {name.partition("/")[2] for name in sdist.getnames()}
    code = {name for name in installed if ".dist-info/" not in name}
    assert code == {name for package in packages for name in files(package, (ROOT / package).parent)}
    assert {"jobledger/py.typed", "ansible_collections/jobledger/playbooks/galaxy.yml"} <= code
    assert f"jobledger-{__version__}.dist-info/licenses/LICENSE" in installed

    needed = {
        "Dockerfile",
        ".dockerignore",
        "plugin.yaml",
        "requirements.txt",
        "ci/requirements-build.txt",
        "ci/requirements-image.txt",
    }
    assert needed | files("chart", ROOT) | files("postrender", ROOT) <= sources
    assert [name for name in sources if name.startswith((".venv", ".git/")) or "__pycache__" in name] == []


def test_pip(dist: Path, git_url: str, tmp_path: Path) -> None:
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    for origin in (dist / WHEEL, git_url):
        run(programs / "pip", "install", "--no-compile", PINNED, origin, timeout=600)
        assert_it_works(programs, programs / "python")
        run(programs / "pip", "uninstall", "--yes", "jobledger")
        assert list(programs.glob("jobledger*")) == []


def test_uv_tool(dist: Path, git_url: str, tmp_path: Path) -> None:
    programs = tmp_path / "bin"
    env = os.environ | {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(programs)}
    for origin in (dist / WHEEL, git_url):
        run(TOOLS / "uv", "tool", "install", f"--python={sys.executable}", PINNED, origin, env=env, timeout=600)
        assert_it_works(programs, tmp_path / "tools/jobledger/bin/python")
        run(TOOLS / "uv", "tool", "uninstall", "jobledger", env=env)
        assert list(programs.glob("jobledger*")) == []
