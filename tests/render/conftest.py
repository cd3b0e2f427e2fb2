from collections.abc import Callable
from pathlib import Path

import pytest
import yaml

from tests.render.support import TARGETS, Object


@pytest.fixture(params=TARGETS)
def target(request: pytest.FixtureRequest) -> str:
    """Runs the test under each deployer, as its flag."""
    return f"--target={request.param}"


@pytest.fixture
def rules(tmp_path: Path) -> Callable[..., str]:
    """Writes a rules file from entries, or from its bytes, and gives its flag."""

    def write(*entries: Object | bytes) -> str:
        file = tmp_path / f"rules{len(list(tmp_path.iterdir()))}.yaml"
        first = entries[0]
        file.write_bytes(first if isinstance(first, bytes) else yaml.safe_dump({"rules": list(entries)}).encode())
        return f"--rules={file}"

    return write
