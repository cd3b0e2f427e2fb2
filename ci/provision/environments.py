"""Python packages: an environment in the cache for the installers, the project's .venv, and wheels."""

import os
import subprocess
import sys

from ci.provision.cache import BIN, CACHE, ROOT, ensure, link

BOOTSTRAP = CACHE / "bootstrap"
WHEELS = CACHE / "wheels"
VENV = ROOT / ".venv"


def ensure_bootstrap() -> None:
    requirements = ROOT / "ci/requirements-bootstrap.txt"

    def build() -> None:
        subprocess.run([sys.executable, "-m", "venv", "--clear", BOOTSTRAP], check=True)
        _pip("install", f"--requirement={requirements}")

    ensure("fetching uv and py-rattler", BOOTSTRAP, [requirements.read_text()], build)
    link("uv", BOOTSTRAP / "bin/uv")


def ensure_venv() -> None:
    sources = ["requirements-dev.txt", "ci/requirements-build.txt", "pyproject.toml"]

    def build() -> None:
        if not (VENV / "bin/python").exists():
            uv("venv", "--allow-existing", "--python", sys.executable, str(VENV))
        # Not `sync`: whatever else a developer has put in .venv is theirs to keep.
        uv(
            *("pip", "install", "--python", str(VENV), "--compile-bytecode", "--editable", "."),
            *("--requirements", "requirements-dev.txt", "--build-constraints", "ci/requirements-build.txt"),
        )

    ensure("building .venv", VENV, [str(ROOT), *((ROOT / name).read_text() for name in sources)], build)


def ensure_wheels() -> None:
    """Download what the Helm plugin installs, so that it can be installed with no route out."""
    files = [ROOT / "requirements.txt", ROOT / "ci/requirements-build.txt"]

    def build() -> None:
        WHEELS.mkdir(exist_ok=True)
        _pip("download", "--no-deps", "--dest", str(WHEELS), *(f"--requirement={file}" for file in files))
        # uv has no environment variable for --no-index.
        (WHEELS / "uv.toml").write_text('no-index = true\nfind-links = ["."]\n')

    ensure("fetching wheels", WHEELS, [file.read_text() for file in files], build)


def _pip(*arguments: str) -> None:
    pip = [str(BOOTSTRAP / "bin/python"), "-m", "pip", "--disable-pip-version-check"]
    result = subprocess.run([*pip, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise SystemExit(f"{result.stdout}setup: pip {arguments[0]} failed")


def uv(*arguments: str) -> None:
    subprocess.run([BIN / "uv", "--quiet", *arguments], cwd=ROOT, env=_pip_settings() | os.environ, check=True)


def _pip_settings() -> dict[str, str]:
    """uv ignores pip's configuration, which is where most machines behind a mirror name it."""
    command = [str(BOOTSTRAP / "bin/python"), str(ROOT / "ci/provision/pip_settings.py")]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    settings = dict(line.split(" = ", 1) for line in lines[1:])
    names = {"index-url": "UV_INDEX_URL", "cert": "SSL_CERT_FILE"}
    return {variable: settings[name] for name, variable in names.items() if name in settings}
