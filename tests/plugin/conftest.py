from pathlib import Path

import pytest

from tests.plugin.home import HelmHome, copy_source


@pytest.fixture
def home(tmp_path: Path) -> HelmHome:
    return HelmHome(tmp_path / "a home")


@pytest.fixture
def source(tmp_path: Path) -> Path:
    return copy_source(tmp_path / "my projects" / "jobledger")
