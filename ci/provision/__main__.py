"""The order of set-up. Run it through ci/setup, which decides whether to pass --cluster."""

import subprocess
import sys

from ci.provision import conda, debian, environments, peers

try:
    environments.ensure_bootstrap()
    environments.ensure_venv()
    conda.ensure_packages(conda.TOOLS)
    if "--quick" not in sys.argv:
        peers.ensure_peers()
    if "--cluster" in sys.argv:
        conda.ensure_packages(conda.CLUSTER)
        debian.ensure_packages()
        debian.ensure_promtool()
        environments.ensure_wheels()
except subprocess.CalledProcessError as error:
    sys.exit(f"setup: failed: {' '.join(map(str, error.cmd))}")
