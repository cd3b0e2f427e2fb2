"""The two Python environments: one in the cache that holds the installers, and the project's .venv."""

import os
import subprocess
import sys

from ci.provision.cache import BIN, CACHE, ROOT, ensure, link

BOOTSTRAP = CACHE / "bootstrap"
VENV = ROOT / ".venv"


def ensure_bootstrap() -> None:
    requirements = ROOT / "ci/requirements-bootstrap.txt"

    def build() -> None:
        subprocess.run([sys.executable, "-m", "venv", "--clear", BOOTSTRAP], check=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "-r", str(requirements)]
        subprocess.run([BOOTSTRAP / "bin/python", "-m", "pip", *install], check=True)

    ensure("fetching uv and py-rattler", BOOTSTRAP, [requirements.read_text()], build)
    link("uv", BOOTSTRAP / "bin/uv")


def ensure_venv() -> None:
    sources = ["requirements-dev.txt", "ci/requirements-build.txt", "pyproject.toml"]

    def build() -> None:
        if not (VENV / "bin/python").exists():
            _uv("venv", "--allow-existing", "--python", sys.executable, str(VENV))
        # Not `sync`: whatever else a developer has put in .venv is theirs to keep.
        _uv(
            *("pip", "install", "--python", str(VENV), "--compile-bytecode", "--editable", "."),
            *("--requirements", "requirements-dev.txt", "--build-constraints", "ci/requirements-build.txt"),
        )

    ensure("building .venv", VENV, [str(ROOT), *((ROOT / name).read_text() for name in sources)], build)


def _uv(*arguments: str) -> None:
    subprocess.run(
        [BIN / "uv", "--quiet", *arguments], cwd=ROOT, env=_pip_settings() | os.environ, check=True
    )


def _pip_settings() -> dict[str, str]:
    """uv ignores pip's configuration, which is where most machines behind a mirror name it."""
    command = [str(BOOTSTRAP / "bin/python"), str(ROOT / "ci/provision/pip_settings.py")]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    settings = dict(line.split(" = ", 1) for line in lines[1:])
    names = {"index-url": "UV_INDEX_URL", "cert": "SSL_CERT_FILE"}
    return {variable: settings[name] for name, variable in names.items() if name in settings}
