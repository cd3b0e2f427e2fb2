import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_module_that_it_names_exists():
    named = set(re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text()))
    files = [path.as_posix() for top in ("src", "postrender", "tests") for path in (ROOT / top).rglob("*.py")]
    assert named
    assert [name for name in sorted(named) if not any(file.endswith(f"/{name}") for file in files)] == []
