"""What the plugin does once Helm 4 has installed it. One install serves every test."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.plugin.home import SHOP, HelmHome, copy_source

TEMPLATE = ("template", "shop", SHOP, "--post-renderer", "jobledger")


@pytest.fixture(scope="module")
def installed(tmp_path_factory: pytest.TempPathFactory) -> HelmHome:
    folder = tmp_path_factory.mktemp("installed")
    home = HelmHome(folder / "a home")
    home.install(4, copy_source(folder / "jobledger"))
    return home


def job_names(manifests: str) -> set[str]:
    return {doc["metadata"]["name"] for doc in yaml.safe_load_all(manifests) if doc and doc["kind"] == "Job"}


def test_arguments_reach_the_renderer_unsplit(installed: HelmHome, tmp_path: Path) -> None:
    missing = tmp_path / "my règles 📜.yaml"
    result = installed.helm(
        4, *TEMPLATE, "--post-renderer-args=--rules", f"--post-renderer-args={missing}", check=False
    )
    assert str(missing) in result.stderr
    kept = installed.helm(4, *TEMPLATE, "--post-renderer-args=--naming=keep")
    assert job_names(kept.stdout) == {"shop-migrate", "shop-preflight"}


def test_a_refused_argument_is_explained(installed: HelmHome) -> None:
    result = installed.helm(4, *TEMPLATE, "--post-renderer-args=--namng=keep", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "--namng" in result.stderr
    assert "--naming" in result.stderr


def test_a_refused_job_is_explained(installed: HelmHome, tmp_path: Path) -> None:
    chart = shutil.copytree(SHOP, tmp_path / "shop")
    (chart / "templates/empty.yaml").write_text("{apiVersion: batch/v1, kind: Job, metadata: {name: hollow}}")
    result = installed.helm(4, "template", "shop", chart, "--post-renderer", "jobledger", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "hollow" in result.stderr


def test_the_command_reads_stdin_and_keeps_stderr(installed: HelmHome) -> None:
    plain = installed.helm(4, "template", "shop", SHOP).stdout
    explained = installed.helm(4, "jobledger", "render", "--explain", stdin=plain)
    assert job_names(explained.stdout) == job_names(installed.helm(4, *TEMPLATE).stdout) != job_names(plain)
    assert "/metadata/name" in explained.stderr


def test_a_missing_environment_is_explained(installed: HelmHome, home: HelmHome) -> None:
    without_environment = shutil.ignore_patterns("environment.*")
    shutil.copytree(installed.plugins, home.plugins, symlinks=True, ignore=without_environment)
    for command in (TEMPLATE, ("jobledger", "--version")):
        result = home.helm(4, *command, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "environment of the plugin is missing or broken; run helm plugin uninstall" in result.stderr


def test_a_second_copy_is_refused_and_the_first_still_works(installed: HelmHome, tmp_path: Path) -> None:
    before = installed.contents()
    result = installed.install(4, copy_source(tmp_path / "fork"), check=False)
    assert "jobledger: already installed" in result.stderr
    assert installed.contents() == before
    installed.helm(4, *TEMPLATE)
