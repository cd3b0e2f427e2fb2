"""Install, use, update and uninstall. Building an environment is slow, so each test follows one far."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jobledger.core.version import __version__
from tests.plugin.home import RENAMED, SHOP, HelmHome, commit, printed_executable


def render(home: HelmHome, major: int, renderer: str, **env: str) -> str:
    result = home.helm(major, "template", "shop", SHOP, "--post-renderer", renderer, **env)
    assert result.stderr == ""
    return result.stdout


def set_version(source: Path, version: str) -> None:
    for path in (source / "plugin.yaml", source / "src/jobledger/core/version.py"):
        path.write_text(path.read_text().replace(__version__, version))


def snapshot(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def path_without(tool: str, folder: Path) -> str:
    """A PATH like ours, as it would be if `tool` were not installed."""
    folder.mkdir()
    for directory in map(Path, os.get_exec_path()):
        for program in directory.glob("*"):
            if program.name != tool and not os.path.lexists(folder / program.name):
                (folder / program.name).symlink_to(program)
    return str(folder)


@pytest.mark.parametrize("major", [3, 4])
def test_from_a_git_url(home: HelmHome, source: Path, major: int) -> None:
    commit(source)
    executable = printed_executable(home.install(major, f"file://{source}"))
    renderer = executable if major == 3 else "jobledger"
    assert RENAMED.search(render(home, major, renderer))

    set_version(source, "9.8.7")
    commit(source)
    home.helm(major, "plugin", "update", "jobledger")
    assert "9.8.7" in render(home, major, renderer)
    assert "9.8.7" in home.helm(major, "jobledger", "--version").stdout
    assert "9.8.7" in home.helm(major, "plugin", "list").stdout
    assert len(list(home.plugins.glob(".jobledger/environment.*"))) == 1

    home.helm(major, "plugin", "uninstall", "jobledger")
    assert home.contents() == []


def test_from_a_read_only_folder_with_pip_and_an_old_python3(home: HelmHome, source: Path, tmp_path: Path) -> None:
    pythons = tmp_path / "pythons"
    pythons.mkdir()
    (pythons / "python3.99").symlink_to(os.path.realpath(sys.executable))
    home.env["PATH"] = f"{pythons}{os.pathsep}{path_without('uv', tmp_path / 'bin')}"
    (tmp_path / "bin/python3").unlink(missing_ok=True)
    (pythons / "python3").symlink_to(shutil.which("false"))
    subprocess.run(["chmod", "-R", "a-w", source], check=True)
    before = snapshot(source)

    install = home.install(3, source)

    assert f"with {pythons}/python3.99" in install.stdout
    assert RENAMED.search(render(home, 3, printed_executable(install)))
    for major in (3, 4):
        assert __version__ in home.helm(major, "jobledger", "--version").stdout
    home.helm(3, "plugin", "uninstall", "jobledger")
    assert home.contents() == []
    assert snapshot(source) == before


def test_a_folder_under_helm_4_survives_a_failed_update(home: HelmHome, source: Path) -> None:
    before = snapshot(source)
    home.install(4, source)
    assert snapshot(source) == before

    set_version(source, "9.8.7")
    pins = (source / "requirements.txt").read_text()
    (source / "requirements.txt").write_text("not a requirement\n")
    failed = home.helm(4, "plugin", "update", "jobledger", check=False)
    assert failed.returncode != 0
    assert "jobledger: could not build an environment" in failed.stderr
    assert "9.8.7" not in render(home, 4, "jobledger")

    (source / "requirements.txt").write_text(pins)
    home.helm(4, "plugin", "update", "jobledger")
    assert "9.8.7" in render(home, 4, "jobledger")

    before = snapshot(source)
    home.helm(4, "plugin", "uninstall", "jobledger")
    assert home.contents() == []
    assert snapshot(source) == before


def test_helm_4_spares_the_plugins_of_a_helm_3_that_shares_its_home(home: HelmHome, source: Path) -> None:
    (home.plugins / "other").mkdir(parents=True)
    (home.plugins / "other/plugin.yaml").write_text("name: other\ncommand: echo\n")
    commit(source)

    install = home.install(4, f"file://{source}")
    set_version(source, "9.8.7")
    commit(source)
    home.helm(3, "plugin", "update", "jobledger")

    [directories] = re.findall(r'HELM_PLUGINS="(.+)"', install.stdout)
    assert RENAMED.search(render(home, 4, "jobledger", HELM_PLUGINS=directories))
    assert RENAMED.search(render(home, 3, printed_executable(install)))
    for major in (3, 4):
        assert "9.8.7" in home.helm(major, "jobledger", "--version").stdout
    home.helm(4, "plugin", "uninstall", "jobledger")
    assert home.contents() == ["other"]


@pytest.mark.parametrize("major", [3, 4])
@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"JOBLEDGER_PYTHON": "false"}, "JOBLEDGER_PYTHON is false, which is not a working Python 3.11"),
        ({"JOBLEDGER_LAYOUT": "both"}, "JOBLEDGER_LAYOUT is both; expected shared or helm4"),
    ],
)
def test_a_failed_install_says_why_and_can_be_retried(
    home: HelmHome, source: Path, major: int, env: dict[str, str], message: str
) -> None:
    result = home.install(major, source, check=False, **env)
    assert result.returncode != 0
    assert f"jobledger: {message}" in result.stderr
    assert home.contents() == []
    assert (source / "plugin.yaml").exists()


def test_no_python_at_all(home: HelmHome, source: Path, tmp_path: Path) -> None:
    (tmp_path / "bin").mkdir()
    for tool in ("sh", "grep", "mkdir", "rm"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    result = home.install(4, source, check=False, PATH=str(tmp_path / "bin"))
    assert result.stderr.startswith("jobledger: found no Python 3.11 or newer; install one, or set JOBLEDGER_PY")
    assert home.contents() == []
