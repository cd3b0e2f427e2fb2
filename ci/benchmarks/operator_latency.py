"""How long a change takes to become a Job: beside the bare calls that a launch needs, and beside a burst elsewhere."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measure import Row
from benchmarks.operator_replicas import Replicas, load
from benchmarks.operator_seed import job, managed_job
from benchmarks.operator_sightings import Sightings
from jobledger.core import keys
from jobledger.core.manifest.tree import Tree
from jobledger.kube import kinds
from tests.live.faults.api import Api
from tests.live.faults.workload import deploy
from tests.live.harness import Namespace

MOST_RATIO, MOST_LATENCY_MS, MOST_DELAY = 2, 250, 1
_LANES, _CHANGES_EACH = 2, 30
_PAUSE = 0.1
"""Before each launch that is timed, so that none meets what the last one left to do."""
_OWN_DEPTH = 2
"""How many stems of the launches that are timed may be in the queue."""
_STAGES = ("created", "resumed")
_WATCHED = [(kind, f"{keys.INSTANCE}=timed") for kind in (kinds.CONFIG_MAP, kinds.MANAGED_JOB)]
_JOBS_CREATED = "jobledger_jobs_created_total"

Sample = dict[str, float]


def against_bare_calls(ns: Namespace, changes: int) -> Iterator[Row]:
    """The operator and a plain client take turns, and one watch sees the Jobs of both."""
    api, sightings = Api(ns), Sightings(ns, *_WATCHED)
    _change(api, sightings, "paired", "paired")
    api.create("configmaps", {"metadata": {"name": "bare"}})
    ours, bare = [], []
    for number in range(changes):
        ours.append(_change(api, sightings, "paired", f"paired-{number}"))
        bare.append(_bare_launch(api, sightings, "paired", f"bare-{number}"))
    for stage in _STAGES:
        (median, high), (bare_median, bare_high) = _p50_p95(ours, stage), _p50_p95(bare, stage)
        yield Row(
            f"change to Job {stage}",
            f"p50 {median:.0f} ms, p95 {high:.0f} ms; bare {bare_median:.0f} and {bare_high:.0f}: "
            f"{median / bare_median:.2f}x and {high / bare_high:.2f}x; {changes} times, {load()}",
            f"p95 within {MOST_RATIO}x",
            high <= MOST_RATIO * bare_high,
        )


def with_real_pods(ns: Namespace) -> Iterator[Row]:
    api, sightings = Api(ns), Sightings(ns, *_WATCHED)

    def lane(name: str) -> list[Sample]:
        changes = (f"{name}-{number}" for number in range(_CHANGES_EACH + 1))
        return [_change(api, sightings, name, change, has_a_node=True) for change in changes][1:]

    with ThreadPoolExecutor(_LANES) as pool:
        samples = list(itertools.chain(*pool.map(lane, (f"real-{number}" for number in range(_LANES)))))
    for case, stage in (("change to Job created", "created"), ("Job's end to ledger", "recorded")):
        median, high = _p50_p95(samples, stage)
        figures = f"p50 {median:.0f} ms, p95 {high:.0f} ms; {len(samples)} times, {load()}"
        yield Row(f"real pods: {case}", figures, f"p95 under {MOST_LATENCY_MS} ms", high < MOST_LATENCY_MS)


def beside_a_burst(replicas: Replicas, noisy: Namespace, quiet: Namespace, count: int) -> Iterator[Row]:
    """Both namespaces are delegated."""
    apis, sightings = (Api(noisy), Api(quiet)), Sightings(quiet)
    for case, plural, make in (("ManagedJobs", "managedjobs", managed_job), ("delegated Jobs", "jobs", job)):
        usual, times, seconds = _burst(replicas, apis, sightings, plural, make, count)
        yield Row(
            f"burst of {count:,} {case}",
            f"takes {seconds:.0f} s; another namespace's launch, {usual:.2f} s before, takes "
            f"{statistics.median(times):.2f} s, at worst {max(times):.2f} s; {len(times)} times, {load()}",
            f"at worst {MOST_DELAY} s more",
            max(times) - usual < MOST_DELAY,
        )


def _burst(
    replicas: Replicas, apis: tuple[Api, Api], sightings: Sightings, plural: str, make: Callable[..., Tree], count: int
) -> tuple[float, list[float], float]:
    """The median launch before it, each launch during it, and how long it lasts."""
    (noisy, quiet), names = apis, (f"{plural}-{number}" for number in itertools.count())

    def launch() -> float:
        time.sleep(_PAUSE)
        name, began = next(names), time.monotonic()
        quiet.create(plural, make(name, name))
        return sightings.of("resumed", name).at - began

    leader = replicas.await_rest()
    usual = statistics.median(launch() for _ in range(20))
    pods, jobs, times, began = _count_pods(noisy), leader.metric(_JOBS_CREATED), [], time.monotonic()

    def is_over() -> bool:
        """Each of its Jobs has a pod, and the operator has caught up with that."""
        is_launched = leader.metric(_JOBS_CREATED) >= jobs + len(times) + count
        return is_launched and leader.depth() <= _OWN_DEPTH and _count_pods(noisy) >= pods + count

    with ThreadPoolExecutor(8) as pool:
        created = [pool.submit(noisy.create, plural, make(f"{plural}-{number}")) for number in range(count)]
        while not (times and is_over()):
            times.append(launch())
            for each in created:
                if each.done():
                    each.result()
    return usual, times, time.monotonic() - began


def _count_pods(api: Api) -> int:
    page = api.get("pods?limit=1")
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def _change(api: Api, sightings: Sightings, name: str, change: str, *, has_a_node: bool = False) -> Sample:
    """Its clock starts when the API server has answered the change."""
    time.sleep(_PAUSE)
    deploy(api, managed_job(name, change, has_a_node=has_a_node))
    began = time.monotonic()
    sample = {stage: sightings.of(stage, change).at - began for stage in _STAGES}
    if not has_a_node:
        sightings.end(change)
    sightings.of("reported", change)
    return sample | {"recorded": sightings.of("recorded", change).at - sightings.of("finished", change).at}


def _bare_launch(api: Api, sightings: Sightings, name: str, change: str) -> Sample:
    """The two reads and four writes without which there is no launch, on a copy of the ledger, with no decision."""
    data, body = api.get(f"configmaps/jobledger.{name}")["data"], job(change, change)
    body["spec"]["suspend"] = True
    time.sleep(_PAUSE)
    began = time.monotonic()
    ledger = api.get("configmaps/bare")
    api.get(f"managedjobs/{name}")
    ledger = api.replace("configmaps/bare", ledger | {"data": data})
    uid = api.create("jobs", body)["metadata"]["uid"]
    api.replace("configmaps/bare", ledger | {"data": data | {"job": uid}})
    api.patch(f"jobs/{change}", {"spec": {"suspend": False}})
    sample = {stage: sightings.of(stage, change).at - began for stage in _STAGES}
    sightings.end(change)
    api.delete(f"jobs/{change}")
    return sample


def _p50_p95(samples: list[Sample], stage: str) -> tuple[float, float]:
    cuts = statistics.quantiles((sample[stage] * 1000 for sample in samples), n=20, method="inclusive")
    return cuts[9], cuts[18]
