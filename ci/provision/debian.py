"""The container runtime, the image builder and promtool, from the machine's own apt sources.

The packages are unpacked into the cache, never installed: installing etcd or containerd would enable
system services. apt works on private lists, so the machine's own stay as they are.
"""

import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ci.provision.cache import CACHE, ensure, link

HOME = CACHE / "debian"
TREE = HOME / "root"

# package: the programs it contributes to bin/
PACKAGES = {
    "buildah": ["buildah"],
    "busybox-static": ["busybox"],
    "containerd": ["containerd", "containerd-shim-runc-v2", "ctr"],
    "containernetworking-plugins": [],
    "debootstrap": ["debootstrap"],
    "etcd-server": ["etcd"],
    "iproute2": ["ip"],
    "openssl": ["openssl"],
    "runc": ["runc"],
    "wget": ["wget"],  # debootstrap downloads with it
}
PROGRAMS = [program for programs in PACKAGES.values() for program in programs]


def ensure_packages() -> None:
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    ensure("fetching etcd, containerd and buildah", HOME, [release, *PACKAGES], lambda: _build(release))
    for program in PROGRAMS:
        link(program, HOME / "launchers" / program)


def ensure_promtool() -> None:
    """conda-forge's Prometheus comes without it. Debian's has it, or depends on the package that does."""
    folder = CACHE / "promtool"

    def build() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        with _unpacked(["prometheus"], folder, folder / "root"):
            shutil.move(folder / "root/usr/bin/promtool", folder)
        shutil.rmtree(folder / "root")

    ensure("fetching promtool", folder, [platform.freedesktop_os_release()["VERSION_CODENAME"]], build)
    link("promtool", folder / "promtool")


def _build(release: str) -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    (HOME / "launchers").mkdir(parents=True)
    with _unpacked(PACKAGES, HOME, TREE) as scratch:
        (HOME / "mirror").write_text(f"{release} {_mirror(scratch, release)}\n")
    for program in PROGRAMS:
        _write_launcher(program)


@contextmanager
def _unpacked(packages: Iterable[str], home: Path, tree: Path) -> Iterator[Path]:
    """Gives the folder of apt's lists, which goes afterwards."""
    with tempfile.TemporaryDirectory(dir=home) as name:
        scratch = Path(name)
        for folder in ("lists/partial", "archives/partial"):
            (scratch / folder).mkdir(parents=True)
        _apt(scratch, "update")
        # --reinstall fetches the named packages even if the machine has them. Of their
        # dependencies, apt fetches only those that it lacks.
        _apt(scratch, "install", "-y", "--download-only", "--reinstall", "--no-install-recommends", *packages)
        for archive in scratch.glob("archives/*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, tree], check=True)
        yield scratch


def _apt(scratch: Path, *arguments: str) -> str:
    options = {
        "Dir::State::Lists": f"{scratch}/lists",
        "Dir::Cache": str(scratch),
        "Dir::Cache::Archives": f"{scratch}/archives",
        "Debug::NoLocking": "true",
        "APT::Sandbox::User": "root",  # apt's own user cannot reach a cache under root's home
    }
    command = ["apt-get", "-q", *(f"-o{name}={value}" for name, value in options.items()), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    # An unreachable third-party source fails `update`. If it mattered, `install` will say so.
    if result.returncode and arguments != ("update",):
        raise SystemExit(f"setup: apt-get {arguments[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def _mirror(scratch: Path, release: str) -> str:
    """Where apt gets the distribution itself from, for debootstrap to build the base image."""
    targets = _apt(scratch, "indextargets", "--format", "$(ORIGIN)|$(CODENAME)|$(REPO_URI)")
    for line in targets.splitlines():
        origin, codename, address = line.split("|", 2)
        if origin in ("Debian", "Ubuntu") and codename == release:
            return address
    raise SystemExit(f"setup: apt has no Debian or Ubuntu source for {release}")


def _write_launcher(program: str) -> None:
    """Make `program` runnable from outside its tree, with the libraries that were unpacked beside it."""
    candidates = (TREE / folder / program for folder in ("usr/bin", "usr/sbin", "bin", "sbin"))
    real = next(path for path in candidates if path.is_file() and not path.is_symlink())
    launcher = HOME / "launchers" / program
    libraries = ":".join(str(path) for path in (*TREE.glob("usr/lib/*-linux-*"), *TREE.glob("lib/*-linux-*")))
    if program == "debootstrap":
        setting = f"DEBOOTSTRAP_DIR={shlex.quote(str(TREE / 'usr/share/debootstrap'))}"
    elif "not found" in subprocess.run(["ldd", real], capture_output=True, text=True).stdout:
        setting = f"LD_LIBRARY_PATH={shlex.quote(libraries)}"
    else:
        launcher.symlink_to(real)
        return
    launcher.write_text(f'#!/bin/sh\n{setting} exec {shlex.quote(str(real))} "$@"\n')
    launcher.chmod(0o755)
