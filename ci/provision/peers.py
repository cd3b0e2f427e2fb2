"""Other people's Python programs that the tests drive. Their needs conflict, so each has an environment to itself."""

from pathlib import Path

from ci.provision import conda
from ci.provision.cache import CACHE, ROOT, ensure
from ci.provision.environments import uv


def ensure_peers() -> None:
    conda.ensure_packages(conda.PEERS)
    # The oldest Ansible does not know the newest Python, nor the other way round.
    old, new = (str(conda.prefix_of("python", each) / "bin/python") for each in (conda.OLD_PYTHON, conda.NEW_PYTHON))
    for name, python in {"ansible-oldest": old, "ansible-newest": new, "awxkit": old}.items():
        _ensure_peer(name, python, ROOT / "ci/peers" / f"{name}.txt")
    # What the image holds, but for jobledger itself and its extra: the cache serves every checkout.
    _ensure_peer("image", new, ROOT / "requirements.txt")


def _ensure_peer(name: str, python: str, requirements: Path) -> None:
    folder = CACHE / "peers" / name

    def build() -> None:
        uv("venv", "--clear", "--python", python, str(folder))
        uv("pip", "install", "--python", str(folder), "--requirements", str(requirements))

    ensure(f"fetching {name}", folder, [python, requirements.read_text()], build)
