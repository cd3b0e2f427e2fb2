"""conda_install.py SPEC PREFIX DOWNLOADS: installs one conda-forge package, with its dependencies.

Runs in the bootstrap environment, the only one that has py-rattler.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def fetch(spec: str, prefix: Path, downloads: Path) -> None:
    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    # Rattler's native threads can outlive the interpreter's shutdown and crash it.
    os._exit(0)
