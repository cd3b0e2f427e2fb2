"""The six promises, tried live with plain Helm, with the post-renderer and with `--managed`.

Each scenario deploys the test suite's counting chart, and tells what it saw from outside.
"""

import os
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Row
from tests.live.harness import IMAGE, Cluster, Executions, Helm, Namespace, Result, wait_for
from tests.live.operator.harness import Operator, create_namespaces, held_until, install_crds
from tests.live.plugin import Plugin
from tests.live.release import Release

PLAIN, RENDERED, MANAGED = MODES = ("plain Helm", "jobledger", "--managed")
_OPTIONS = {RENDERED: ["--record", f"--image={IMAGE}"], MANAGED: ["--managed"]}


class Seen(NamedTuple):
    is_kept: bool
    what: str


@dataclass(frozen=True)
class Trial:
    mode: str
    ns: Namespace
    helm: Helm
    release: Release

    def deploy(self, *flags: str, waits: bool = True, **values: object) -> Result:
        command = self.release.command(**values)
        command = [*(command if waits else command[: command.index("--wait")]), *flags]
        if self.mode == PLAIN:
            return self.helm(*command, check=False)
        return self.release.plugin(self.helm, *command, options=_OPTIONS[self.mode], check=False)

    def install(self, *, waits: bool = True, **values: object) -> None:
        if (result := self.deploy(waits=waits, **values)).returncode:
            raise SystemExit(f"bench: the first install failed with {self.mode}: {result.stderr}")

    @property
    def lines(self) -> list[str]:
        return self.release.executions.lines()

    def ran(self, result: Result, times: int) -> Seen:
        """What came of a deploy, after which the Job should have run this many times in all."""
        if result.returncode:
            return Seen(False, "immutable" if "field is immutable" in result.stderr else "deploy failed")
        return Seen(len(self.lines) == times, f"{len(self.lines)} run{'s' * (len(self.lines) != 1)}")

    def recorded(self) -> Seen:
        self.ns.kubectl("delete", "jobs", "--all", "--cascade=foreground")
        data = (self.ns.find("configmap", "jobledger.migrate") or {}).get("data", {})
        is_there = data.get("exitCode") == "7" and "no such table" in data.get("message", "")
        return Seen(is_there, "exit code and log" if is_there else "nothing left")


def changed_job(trial: Trial) -> Seen:
    trial.install()
    return trial.ran(trial.deploy(word="again"), 2)


def cosmetic_change(trial: Trial) -> Seen:
    trial.install()
    trial.release.bump_chart_version()
    return trial.ran(trial.deploy(), 1)


def ttl_then_resync(trial: Trial) -> Seen:
    spec = {"ttlSecondsAfterFinished": 0}
    trial.install(waits=False, spec=spec)
    wait_for(lambda: trial.lines)

    def is_settled() -> bool:
        jobs = trial.ns.items("jobs")
        return all(j["status"].get("succeeded") and "ttlSecondsAfterFinished" not in j["spec"] for j in jobs)

    wait_for(is_settled)
    return trial.ran(trial.deploy(spec={"ttlSecondsAfterFinished": 600}), 1)


def rollback(trial: Trial) -> Seen:
    trial.install()
    if (second := trial.deploy(word="again")).returncode:
        return trial.ran(second, 2)
    return trial.ran(trial.helm("rollback", "counted", "--wait", "--wait-for-jobs", check=False), 2)


def change_during_a_run(trial: Trial) -> Seen:
    trial.install(waits=False, then=f"{held_until('go')}; echo finished >>/executions/log")
    wait_for(lambda: trial.lines)
    (first,) = trial.ns.names("pods")
    if (second := trial.deploy(waits=False, word="again")).returncode:
        return trial.ran(second, 2)

    def fate() -> str | None:
        if (pod := trial.ns.find("pod", first)) is None or "deletionTimestamp" in pod["metadata"]:
            return "killed"
        return "queued" if any(m["status"].get("state") == "updating" for m in trial.ns.items("managedjobs")) else None

    if (found := wait_for(fate)) == "killed":
        return Seen(False, found)
    Path(trial.release.executions.host_path, "go").touch()
    wait_for(lambda: "again a" in trial.lines)
    return Seen(trial.lines == ["ran a", "finished", "again a"], found)


def failed_hook(trial: Trial) -> Seen:
    hook = {"helm.sh/hook": "post-install", "helm.sh/hook-delete-policy": "hook-failed"}
    trial.deploy(annotations=hook, then="echo no such table; exit 7")
    return trial.recorded()


def failed_job(trial: Trial) -> Seen:
    trial.deploy(then="echo no such table; exit 7")
    return trial.recorded()


def true_result(trial: Trial) -> Seen:
    # Helm 3 waits out its timeout on any failed Job.
    failures = [
        replace(trial, helm=replace(trial.helm, major=major)).deploy("--timeout=20s", then="exit 1").returncode
        for major in (4, 3)
    ]
    return Seen(all(failures) and bool(trial.lines), "both fail" if all(failures) else "false success")


def no_harm(trial: Trial) -> Seen:
    """Helm 3 hands the renderer the chart's own bytes."""
    trial = replace(trial, helm=replace(trial.helm, major=3))
    trial.install(waiterImage=IMAGE)
    values = trial.release.chart.with_name("values.json")
    written = trial.helm("template", "counted", trial.release.chart, "--values", values).stdout.split("---\n")
    stored = trial.helm("get", "manifest", "counted").stdout
    is_intact = all(each.strip() in stored for each in written if "migrate" not in each)
    return Seen(is_intact and trial.lines == ["ran a", "started"], "intact" if is_intact else "altered")


# Each with the modes that promise it.
SCENARIOS: list[tuple[str, Callable[[Trial], Seen], tuple[str, ...]]] = [
    ("1. A changed Job runs", changed_job, (RENDERED, MANAGED)),
    ("1. A new chart version does not", cosmetic_change, (RENDERED, MANAGED)),
    ("2. A TTL, then a resync", ttl_then_resync, (RENDERED, MANAGED)),
    ("2. A rollback", rollback, (MANAGED,)),
    ("3. A change during a run", change_during_a_run, (MANAGED,)),
    ("4. A failed hook, deleted", failed_hook, (RENDERED, MANAGED)),
    ("4. A failed Job, deleted", failed_job, (MANAGED,)),
    ("5. A failure under Helm 4 and 3", true_result, (RENDERED, MANAGED)),
    ("6. Other objects, and a waiter", no_harm, (RENDERED, MANAGED)),
]


def run(folder: Path, _rounds: int) -> Iterator[Row]:
    state = Path(os.environ["JOBLEDGER_CLUSTER_DIR"])
    cluster, plugin, prefix = Cluster(state / "kubeconfig", state), Plugin.install(folder), secrets.token_hex(3)
    install_crds(cluster)
    cases = [(scenario, mode) for _, scenario, _ in SCENARIOS for mode in MODES]
    namespaces = create_namespaces(cluster, [f"promise-{prefix}-{index}" for index in range(len(cases))])
    served = [ns for ns, (_, mode) in zip(namespaces, cases, strict=True) if mode == MANAGED]
    operator = Operator.serving(served, folder / "operator")

    def attempt(ns: Namespace, case: tuple[Callable[[Trial], Seen], str]) -> Seen:
        (shared := state / "shared" / ns.name).mkdir()
        (shared / "log").touch()
        release = Release.create(folder / ns.name, Executions(str(shared), (shared / "log").read_text), plugin)
        return case[0](Trial(case[1], ns, Helm(4, folder / ns.name / "helm", ns.name), release))

    try:
        with ThreadPoolExecutor(3) as pool:
            results = pool.map(attempt, namespaces, cases)
            for title, _, promised in SCENARIOS:
                seen = {mode: next(results) for mode in MODES}
                figures = "; ".join(f"{m}: {'yes' if s.is_kept else 'no'}, {s.what}" for m, s in seen.items())
                yield Row(title, figures, f"yes with {' and '.join(promised)}", all(seen[m].is_kept for m in promised))
    finally:
        cluster.kubectl("delete", "namespace", "--wait=false", operator.home.name, *(ns.name for ns in namespaces))
