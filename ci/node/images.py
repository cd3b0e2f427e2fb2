"""images.py BUSYBOX: writes the cluster's preloaded images to stdout, as one Docker archive."""

import hashlib
import io
import json
import platform
import subprocess
import sys
import tarfile
from pathlib import Path


def add(archive: tarfile.TarFile, name: str, data: bytes = b"", **attributes: object) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(data), 0o755
    for attribute, value in attributes.items():
        setattr(entry, attribute, value)
    archive.addfile(entry, io.BytesIO(data))


def layer(busybox: Path, applets: list[str]) -> bytes:
    """A filesystem in which busybox goes by exactly these names."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        add(archive, "bin", type=tarfile.DIRTYPE)
        add(archive, "tmp", type=tarfile.DIRTYPE, mode=0o1777)
        add(archive, f"bin/{applets[0]}", busybox.read_bytes())
        for applet in applets[1:]:
            add(archive, f"bin/{applet}", type=tarfile.LNKTYPE, linkname=f"bin/{applets[0]}")
    return buffer.getvalue()


def configuration(files: bytes, command: list[str]) -> bytes:
    machine = platform.machine()
    image = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "config": {"Env": ["PATH=/bin"], "Cmd": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(files).hexdigest()}"]},
    }
    return json.dumps(image).encode()


def main(busybox: Path) -> None:
    everything = subprocess.check_output([busybox, "--list"], text=True).split()
    images = {
        "pause": (["sleep"], ["sleep", "inf"]),
        "busybox": (sorted({"busybox", *everything}), ["sh"]),
        "noshell": (["cat", "echo", "false", "ls", "sleep", "true"], ["true"]),
    }
    manifest = []
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for name, (applets, command) in images.items():
            files = layer(busybox, applets)
            add(archive, f"{name}.tar", files)
            add(archive, f"{name}.json", configuration(files, command))
            # The second tag lets a test change a pod's image.
            tags = [f"localhost/{name}:1", f"localhost/{name}:2"]
            manifest.append({"RepoTags": tags, "Config": f"{name}.json", "Layers": [f"{name}.tar"]})
        add(archive, "manifest.json", json.dumps(manifest).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
