"""Random edits against any number of operators, which crash between actions and act late on old views."""

import random
from contextlib import suppress
from dataclasses import replace

import pytest

from jobledger.core.cluster.objects import Job
from jobledger.core.engine.actions import Action, ApplyCronJob, DeleteJob, PatchJob, WakeAt
from jobledger.core.ledger import State
from jobledger.core.ledger.gates import passage
from tests.engine.model import Conflict, Model, View
from tests.engine.test_decide import FIELDS

pytestmark = pytest.mark.thorough


class Chaos:
    """The model itself fails on an overlap. What else must hold is checked here after every step."""

    def __init__(self, seed: int) -> None:
        self.random, self.model = random.Random(seed), Model()
        self.policies = {"onChange": self.random.choice(["Queue", "Replace"]), "historyLimit": seed % 3}
        self.views: list[View] = []
        self.in_flight: list[tuple[Action, View]] = []
        self.tokens = 0
        self.verdicts: dict[str, Job] = {}
        self.recorded: dict[str, State] = {}
        self.started: dict[str, Job] = {}
        self.forced: set[str] = set()
        self.forced_runs: set[str] = set()
        self.edit()

    def step(self) -> None:
        weights = self.weights()
        self.random.choices(list(weights), list(weights.values()))[0]()
        self.model.wait(self.random.choice([0, 0, 1]))
        self.check()

    def weights(self) -> dict:
        return {
            self.edit: 3,
            self.uninstall: 0.3,
            self.delete_a_job: 0.5,
            self.finish: 4,
            self.model.run_controllers: 10,
            self.think: 30,
            self.deliver: 40,
        }

    def edit(self) -> None:
        self.tokens += self.random.random() < 0.15
        token = {"rerun": str(self.tokens)} if self.tokens else {}
        self.apply(self.random.choice("abcdef"), self.policies | token)

    def apply(self, version: str, spec: dict) -> None:
        self.model.apply(version, **spec)

    def uninstall(self) -> None:
        self.model.delete_resource()

    def delete_a_job(self) -> None:
        if self.model.jobs:
            self.model.delete_job(self.random.choice(list(self.model.jobs)))

    def finish(self) -> None:
        if self.model.live_pods:
            self.model.finish(self.random.choice([0, 0, 1]))

    def think(self) -> None:
        """The ledger is read first, so it may be older than the rest."""
        view = self.model.view()
        self.views.append(view)
        old = self.random.choice(self.views[-6:]) if self.random.random() < 0.2 else view
        view = View(
            replace(view.observed, ledger=old.observed.ledger, ledger_uid=old.observed.ledger_uid), old.ledger_version
        )
        steps = [step for step in self.model.decide(view.observed) if not isinstance(step, WakeAt)]
        self.in_flight += [(step, view) for step in steps if self.random.random() < 0.85]

    def deliver(self) -> None:
        if not self.in_flight:
            return
        late = self.random.random() < 0.1
        action, view = self.in_flight[self.random.randrange(len(self.in_flight)) if late else -1]
        if late or self.random.random() < 0.8:  # Otherwise a second operator sends it again some time.
            self.in_flight.remove((action, view))
        elif len(self.in_flight) > 1:
            self.in_flight.insert(0, self.in_flight.pop())
        if isinstance(action, DeleteJob) and self.policies["onChange"] == "Queue":
            assert action.job.meta.uid not in [pod.job_uid for pod in self.model.live_pods], "killed a run"
        with suppress(Conflict):
            self.model.take(action, view)

    def check(self) -> None:
        jobs = [Job.parse(tree) for tree in self.model.jobs.values()]
        self.verdicts |= {job.meta.uid: job for job in jobs if job.verdict}
        runs = self.model.ledger.runs
        self.recorded |= {run.uid: run.state for run in runs if run.uid}
        self.forced |= {run.hash for run in runs if run.forced}
        self.forced_runs |= {run.uid for run in runs if run.forced and run.uid}
        for job in jobs:
            if job.started and job.meta.uid not in self.started:
                assert job.meta.uid in self.recorded or job.is_scheduled, "ran unclaimed"
                ordinals = [other.ordinal for other in self.started.values() if other.ordinal]
                assert job.ordinal not in ordinals, "a turn ran twice"
                assert self.may_run(job), "a version ran twice"
                self.started[job.meta.uid] = job
        assert len(self.forced_runs) <= self.tokens, "a token ran twice"
        self.check_success()

    def may_run(self, job: Job) -> bool:
        return job.hash not in self.completed(job.epoch) or job.hash in self.forced

    def check_success(self) -> None:
        if self.model.resource and (status := self.model.status).state is State.COMPLETED:
            assert self.verdicts[status.k8s_job.uid].verdict.succeeded, "a false success"
            assert self.verdicts[status.k8s_job.uid].hash == status.hash

    def completed(self, epoch: str) -> set[str]:
        return {job.hash for job in self.verdicts.values() if job.verdict.succeeded and job.epoch == epoch}

    def calm_down(self) -> None:
        while self.model.settle(until=lambda _: self.check()) or self.model.live_pods:
            self.finish()
            self.check()


@pytest.mark.parametrize("seed", range(40))
def test_nothing_runs_twice_overlaps_or_is_lost(seed):
    chaos = Chaos(seed)
    model = chaos.model
    for _ in range(400):
        chaos.step()
    chaos.calm_down()
    model.apply("last", **chaos.policies)
    chaos.calm_down()

    assert model.ran.count("last") == 1
    assert (model.status.hash, model.status.state in ("completed", "failed")) == ("last", True)
    for uid in chaos.started:
        verdict = chaos.verdicts[uid].verdict if uid in chaos.verdicts else None
        assert chaos.recorded[uid] in (
            ("lost", "superseded") if verdict is None else ("completed",) if verdict.succeeded else ("failed",)
        )
    assert all(Job.parse(job).is_sealed and not job["metadata"]["finalizers"] for job in model.jobs.values())
    assert len(model.jobs) <= chaos.policies["historyLimit"]


class ForgetfulChaos(Chaos):
    """Someone also deletes the ledger. Old versions may then run again, but none beside another or twice in a row."""

    def __init__(self, seed: int) -> None:
        self.asked: list[str] = []
        super().__init__(seed)

    def weights(self) -> dict:
        return super().weights() | {self.uninstall: 0, self.delete_the_ledger: 0.3, self.interrupt_a_launch: 20}

    def edit(self) -> None:
        self.apply(f"v{len(self.asked)}", self.policies)
        self.asked.append(self.model.resource["spec"]["hash"])

    def delete_the_ledger(self) -> None:
        self.model.config_map = None

    def interrupt_a_launch(self) -> None:
        """The ledger goes while a request to resume is on its way, which arrives some steps later."""
        resumes = [each for each in self.in_flight if isinstance(each[0], PatchJob) and each[0].purpose == "resume"]
        if resumes and self.random.random() < 0.5:
            self.in_flight = []
            self.delete_the_ledger()
            for _ in range(self.random.randrange(12)):
                self.think()
                self.deliver()
            self.in_flight.append(resumes[0])
            self.deliver()

    def check(self) -> None:
        assert len(set(self.model.ran)) == len(self.model.ran), "a version ran twice"


@pytest.mark.parametrize("seed", range(20))
def test_deleting_the_ledger_at_any_moment_causes_no_overlap_and_no_second_run(seed):
    chaos = ForgetfulChaos(seed)
    for _ in range(400):
        chaos.step()
    chaos.calm_down()
    chaos.model.apply("last", **chaos.policies)
    chaos.calm_down()
    assert chaos.model.ran.count("last") == 1 or chaos.model.status.reason == "LedgerMissing"


class LifecycleChaos(Chaos):
    """Edits also add, change and remove the lifecycle's fields, while a dependency comes and goes."""

    def __init__(self, seed: int) -> None:
        self.repeated: set[str] = set()
        super().__init__(seed)

    def weights(self) -> dict:
        return super().weights() | {self.flap: 2, self.fire: 3, lambda: self.model.wait(3600): 3}

    def fire(self) -> None:
        """A CronJob does not wait for the pod of a Job that was deleted, and nothing can make it."""
        orphans = [pod for pod in self.model.live_pods if pod.job_name not in self.model.jobs]
        if not any(self.started[pod.job_uid].is_scheduled for pod in orphans):
            self.model.fire()

    def flap(self) -> None:
        self.model.serve("db", ready=self.random.random() < 0.75)

    def apply(self, version: str, spec: dict) -> None:
        if self.model.resource and self.random.random() < 0.5:
            version = self.model.resource["spec"]["hash"]
        names = [self.random.choice(["", "", "cron", "daily", "loop", "x1", "x2", "x3"])]
        names += [name for name in ("after", "link", "create", "update") if self.random.random() < 0.15]
        spec |= {field: value for name in filter(None, names) for field, value in FIELDS[name].items()}
        if "repeat" in spec:
            self.repeated.add(version)
        self.model.apply(version, **spec)

    def deliver(self) -> None:
        """No compare-and-swap guards the creation of a CronJob, so none arrives late."""
        version = self.model.view().ledger_version
        self.in_flight = [
            (action, view)
            for action, view in self.in_flight
            if not isinstance(action, ApplyCronJob) or view.ledger_version == version
        ]
        super().deliver()

    def may_run(self, job: Job) -> bool:
        return job.is_scheduled or job.hash in self.repeated or super().may_run(job)

    def check_success(self) -> None:
        ledger = self.model.ledger
        assert {each for each, state in ledger.versions.items() if state is State.COMPLETED} <= self.completed(
            ledger.epoch
        )

    def calm_down(self) -> None:
        """Come to rest, though endless work always has a time to wake at."""
        self.model.serve("db")
        for _ in range(8):
            self.model.settle(until=lambda _: self.check())
            if self.model.live_pods:
                self.model.finish()
            self.model.wait(3600)
            self.check()


@pytest.mark.parametrize("seed", range(12))
def test_the_lifecycle_comes_to_rest_and_leaves_nothing_waiting(seed):
    chaos = LifecycleChaos(seed)
    model = chaos.model
    for _ in range(400):
        chaos.step()
    chaos.calm_down()
    if (spec := model.view().observed.spec) and not spec.is_endless:
        assert passage(model.ledger, spec.hash).answer == ("open" if model.status.ready else "fail")
    chaos.repeated.add("last")
    model.apply("last", **chaos.policies, **FIELDS["x2"])
    chaos.calm_down()

    assert (model.ran.count("last"), model.status.state, model.settle(), model.cron_job) == (2, "completed", [], None)
    assert "wait" not in [passage(model.ledger, version).answer for version in model.ledger.versions]
    assert all(Job.parse(job).is_sealed for job in model.jobs.values())
