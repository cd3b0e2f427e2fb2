"""The operator's measurements, one JSON row a line. It fills the cluster that it runs in, so give it a new one:

PYTHONPATH=ci ci/cluster run python -m benchmarks.operator_cases SCRATCH_FOLDER [RESOURCES]
"""

import json
import os
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.manifest.tree import Tree, text
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.connection import Connection, connect
from jobledger.kube.reflector import Reflector

from .operator_process import audited, install, kubectl, running, wait
from .operator_seed import managed_job, seed

NAMESPACES = [f"team-{number}" for number in range(10)]
MOST_LATENCY_MS, MOST_SECONDS, MOST_MEBIBYTES, MOST_GROWTH = 250, 30, 300, 10
LANES, CHANGES_EACH = 2, 30
IDLE_SECONDS = 60


def report(case: str, figures: str, target: str = "", met: bool = True) -> None:
    print(json.dumps([case, figures, target, met]), flush=True)


class Restart(NamedTuple):
    cpu_seconds: float
    mebibytes: float


def restart(folder: Path, size: int) -> Restart:
    began = time.monotonic()
    with audited() as requests, running(folder) as operator:
        wait("the operator to be ready", operator.is_ready)
        ready = time.monotonic() - began
        wait("a pass over every resource", lambda: operator.has_reconciled(size))
        checked, cost = time.monotonic() - began, Restart(operator.cpu_seconds(), operator.peak_mebibytes())
    writes = sum(each["verb"] not in ("get", "list", "watch") and not _is_lease(each) for each in requests)
    report(
        f"restart over {size:,}",
        f"ready in {ready:.1f} s, all checked in {checked:.1f} s ({cost.cpu_seconds:.1f} CPU), "
        f"{cost.mebibytes:.0f} MiB, {writes} writes in {len(requests)} requests, {_load()}",
        f"ready in {MOST_SECONDS} s, under {MOST_MEBIBYTES} MiB, no writes",
        ready <= MOST_SECONDS and cost.mebibytes < MOST_MEBIBYTES and bool(requests) and not writes,
    )
    return cost


def growth(size: int, empty: Restart, small: Restart, large: Restart) -> None:
    cpu, memory = (most / some for some, most in zip(small, large, strict=True))
    added = (large.cpu_seconds - empty.cpu_seconds) / (small.cpu_seconds - empty.cpu_seconds)
    report(
        f"{size // 10:,} to {size:,}",
        f"{cpu:.1f}x the CPU ({added:.1f}x net of an empty start), {memory:.1f}x the memory",
        f"at most {MOST_GROWTH}x",
        max(cpu, memory) <= MOST_GROWTH,
    )


def idle_and_latency(connection: Connection, folder: Path, size: int) -> None:
    with running(folder) as operator:
        wait("the operator to come to rest", lambda: operator.is_ready() and operator.has_reconciled(size))
        before = operator.cpu_seconds()
        with audited() as requests:
            time.sleep(IDLE_SECONDS)
        sorts = Counter("Lease" if _is_lease(each) else each["verb"] for each in requests)
        report(
            f"idle for {IDLE_SECONDS} s",
            f"{dict(sorts)}, {operator.cpu_seconds() - before:.2f} s of CPU",
            "only watches and the Lease",
            set(sorts) == {"watch", "Lease"},
        )
        latency(connection, size)


class Sightings:
    """When a watch of our own first showed each stage of each run."""

    def __init__(self) -> None:
        self._times: dict[tuple[str, str], float] = {}
        self._changed = threading.Condition()

    def time_of(self, stage: str, version: str) -> float:
        with self._changed:
            if not self._changed.wait_for(lambda: (stage, version) in self._times, 300):
                sys.exit(f"bench: run {version} was never {stage}")
            return self._times[stage, version]

    def put(self, tree: Tree) -> None:
        if "data" in tree:
            version, stages = tree["data"]["hash"], {"recorded": tree["data"]["state"] == "completed"}
        elif "jobTemplate" in tree["spec"]:
            version, stages = text(tree, "status", "hash"), {"reported": text(tree, "status", "state") == "completed"}
        else:
            job = Job.parse(tree)
            version, stages = job.hash, {"created": True, "resumed": not job.suspended, "finished": job.verdict}
        with self._changed:
            for stage in filter(stages.get, stages):
                self._times.setdefault((stage, version), time.monotonic())
            self._changed.notify_all()

    def replace(self, objects: Iterator[Tree]) -> None:
        for tree in objects:
            self.put(tree)

    remove = put

    def tidy(self) -> None:
        pass


def latency(connection: Connection, size: int) -> None:
    """With real pods, in a namespace with its share of the resources. A change follows the last one's status."""
    client, sightings = Client(connection), Sightings()
    for kind in (kinds.JOB, kinds.CONFIG_MAP, kinds.MANAGED_JOB):
        Reflector(client, kind, NAMESPACES[0], {"labelSelector": f"{keys.INSTANCE}=timed"}, sightings, 600).start()
    with ThreadPoolExecutor(LANES) as pool:
        lanes = pool.map(lambda lane: list(_lane(connection, sightings, f"timed-{lane}")), range(LANES))
        samples = [sample for lane in lanes for sample in lane]
    for case in samples[0]:
        cuts = statistics.quantiles((sample[case] * 1000 for sample in samples), n=20, method="inclusive")
        figures = f"p50 {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms; {len(samples)} times beside {size:,}, {_load()}"
        has_target = case.endswith(("created", "written"))
        report(case, figures, *((f"p95 under {MOST_LATENCY_MS} ms", cuts[18] < MOST_LATENCY_MS) if has_target else ()))


def _lane(connection: Connection, sightings: Sightings, name: str) -> Iterator[dict[str, float]]:
    client, body = Client(connection), managed_job(NAMESPACES[0], name)
    body["metadata"]["labels"] = {keys.INSTANCE: "timed"}
    body["spec"]["hash"] = name
    client.create(kinds.MANAGED_JOB, body)
    client.create(kinds.CONFIG_MAP, {"metadata": {"namespace": NAMESPACES[0], "name": name}})
    sightings.time_of("reported", name)
    for number in range(CHANGES_EACH):
        version = f"{name}-{number}"
        began = time.monotonic()
        _patch(connection, kinds.CONFIG_MAP, name, {"data": {"version": version}})
        changed = time.monotonic()
        _patch(connection, kinds.MANAGED_JOB, name, {"spec": {"hash": version}})
        yield {
            "a bare API write": changed - began,
            "change to Job created": sightings.time_of("created", version) - changed,
            "change to Job resumed": sightings.time_of("resumed", version) - changed,
            "Job finished to ledger written": (
                sightings.time_of("recorded", version) - sightings.time_of("finished", version)
            ),
        }
        sightings.time_of("reported", version)


def _patch(connection: Connection, kind: kinds.Kind, name: str, patch: Tree) -> None:
    """Whatever its version, as `kubectl patch` does."""
    headers = {"Authorization": connection.authorization(), "Content-Type": "application/merge-patch+json"}
    url = connection.url + kind.path(NAMESPACES[0], name)
    response = connection.pool.request("PATCH", url, body=json.dumps(patch), headers=headers, timeout=60)
    if response.status != 200:
        sys.exit(f"bench: cannot patch {kind.kind} {name}: HTTP {response.status}")


def _seed(client: Client, number: int) -> None:
    seed(client, NAMESPACES[number % len(NAMESPACES)], f"migrate-{number}")


def _is_lease(request: Tree) -> bool:
    return text(request, "objectRef", "resource") == "leases"


def _load() -> str:
    return f"load {os.getloadavg()[0]:.1f}"


def main(folder: Path, size: int = 10_000) -> None:
    connection = connect(os.environ["JOBLEDGER_TEST_KUBECONFIG"])
    client = Client(connection, timeout=120)
    install(folder)
    for namespace in NAMESPACES:
        kubectl("create", "namespace", namespace)
    wait("ServiceAccounts", lambda: kubectl("get", "serviceaccounts", "-A").count("\nteam-") == len(NAMESPACES))
    costs, seeded = [], 0
    for count in (0, size // 10, size):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(partial(_seed, client), range(seeded, count)))
        costs.append(restart(folder, seeded := count))
    growth(size, *costs)
    idle_and_latency(connection, folder, size)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
