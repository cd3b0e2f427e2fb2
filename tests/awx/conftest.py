import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.awx.rig import Rig
from tests.awx.server import Server, serving


@pytest.fixture
def awx() -> Iterator[Server]:
    with serving(Server()) as server:
        yield server


@pytest.fixture
def rig(
    awx: Server, tmp_path: Path, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> Iterator[Rig]:
    """Whatever a test does, nothing that was planted may reach the runner's log or its record."""
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # Loading the usual authorities takes longer than a run.
    rig = Rig(awx, tmp_path)
    yield rig
    assert "planted" not in f"{capsys.readouterr()} {rig.record.history}"
