"""The operator against a real API server, in an embedded cluster that is started for the purpose."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import ROOT, Row


def run(folder: Path, _rounds: int) -> Iterator[Row]:
    cluster = ROOT / "ci/cluster"
    # If this process is killed, the next ci/test clears away a cluster of this name.
    state = Path(os.environ["JOBLEDGER_CACHE"], "clusters", f"owned-by-{os.getpid()}")
    env = os.environ | {"JOBLEDGER_CLUSTER_DIR": str(state)}
    try:
        if subprocess.run([cluster, "up"], env=env).returncode:
            sys.exit("bench: the operator's benchmark needs the embedded cluster")
        command = [cluster, "run", sys.executable, "-m", "benchmarks.operator_cases", folder]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as cases:
            yield from (Row(*json.loads(line)) for line in cases.stdout)
        if cases.returncode:
            sys.exit(f"bench: the operator's benchmark exited {cases.returncode}")
    finally:
        subprocess.run([cluster, "down"], env=env)
