"""What the label costs: the same requests and deploys in two namespaces that two replicas serve, taking turns."""

import json
import os
import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Row
from tests.live.faults.api import Api
from tests.live.harness import Cluster, Helm, Namespace, job
from tests.live.operator.harness import Operator, create_namespaces, delegate, install_crds

_ADMISSIONS_A_ROUND = 50
_MOST_ADDED_TO_ADMISSION, _MOST_ADDED_TO_A_DEPLOY = 0.020, 1.0
_RULES = [{"name": f"other-{number}", "run": "once"} for number in range(10)] + [{"name": "skipped", "skip": True}]


def run(folder: Path, rounds: int) -> Iterator[Row]:
    state = Path(os.environ["JOBLEDGER_CLUSTER_DIR"])
    cluster, prefix = Cluster(state / "kubeconfig", state), f"bench-{secrets.token_hex(3)}"
    install_crds(cluster)
    pair = plain, labelled = create_namespaces(cluster, [f"{prefix}-plain", f"{prefix}-labelled"])
    operator = Operator.serving(pair, folder / "operator", replicaCount=2, delegation={"enabled": True})
    try:
        policy = {"apiVersion": "jobledger.dev/v1alpha1", "kind": "JobPolicy", "metadata": {"name": "rules"}}
        labelled.apply(policy | {"spec": {"rules": _RULES}})
        delegate(labelled)
        yield _admission("Admission, p95", pair, "migrate", rounds, is_promised=True)
        yield _admission("The same, under a skip rule", pair, "skipped", rounds, is_promised=False)
        for major in (3, 4):
            yield _deploy(major, pair, folder, rounds)
    finally:
        cluster.kubectl("delete", "namespace", "--wait=false", plain.name, labelled.name)
        operator.remove()


def _admission(case: str, pair: list[Namespace], name: str, rounds: int, *, is_promised: bool) -> Row:
    """Dry runs, which pass through admission and leave the operator nothing to do."""
    calls = [partial(Api(ns).create, "jobs?dryRun=All", job(name, "true")) for ns in pair]
    before, after = (statistics.quantiles(each, n=20)[-1] for each in _in_turn(calls, rounds * _ADMISSIONS_A_ROUND))
    figures = f"{before * 1000:.1f} ms, labelled {after * 1000:.1f} ms: {(after - before) * 1000:+.1f} ms"
    is_met = after - before < _MOST_ADDED_TO_ADMISSION or not is_promised
    return Row(case, f"{figures}, {after / before:.2f}x", "adds under 20 ms" * is_promised, is_met)


def _deploy(major: int, pair: list[Namespace], folder: Path, rounds: int) -> Row:
    """A pod's time comes in steps of a second, between which a median would jump. So this compares means."""
    chart, hook = folder / f"chart{major}", job(f"migrate-{major}", "true")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-upgrade"}
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (chart / "templates/hook.yaml").write_text(json.dumps(hook))
    helms = (Helm(major, folder / "helm", ns.name) for ns in pair)
    calls = [partial(helm, "upgrade", "--install", f"shop-{major}", chart) for helm in helms]
    before, after = map(statistics.mean, _in_turn(calls, rounds))
    figures = f"{before:.2f} s, labelled {after:.2f} s: {after - before:+.2f} s, {after / before:.2f}x"
    return Row(f"One hook, Helm {major}, mean", figures, "adds under 1 s", after - before < _MOST_ADDED_TO_A_DEPLOY)


def _in_turn(calls: list[Callable[[], object]], rounds: int) -> list[list[float]]:
    """Each one's times, less its first."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return [own[1:] for own in times]
