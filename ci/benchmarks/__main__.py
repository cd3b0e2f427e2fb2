import os
import platform
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import callback, cli, operator, render

BENCHMARKS = {"render": render.run, "cli": cli.run, "operator": operator.run, "callback": callback.run}


def main() -> int:
    parser = ArgumentParser(prog="ci/bench")
    parser.add_argument("name", nargs="?", choices=BENCHMARKS)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    machine = f"{os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Python {platform.python_version()}, {machine}")
    missed = False
    for name in [arguments.name] if arguments.name else BENCHMARKS:
        print(f"\n== {name}", flush=True)
        with TemporaryDirectory(prefix="jobledger-bench-") as folder:
            for row in BENCHMARKS[name](Path(folder), arguments.rounds):
                print(row, flush=True)
                missed |= not row.met
    return int(missed)


sys.exit(main())
