"""Random deploys of one delegated stem, under a second leader with an old view and crashes at any write."""

import random

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.kube.kinds import JOB
from tests.engine.model import STEM
from tests.operator.api import Refuse
from tests.operator.delegated import Delegated, hook

pytestmark = pytest.mark.thorough


class Chaos:
    """The cluster itself fails on an overlap."""

    def __init__(self, seed):
        self.random, self.cluster, self.is_once = random.Random(seed), Delegated(), seed % 2
        self.cluster.install()
        self.cluster.rule(run="once" if self.is_once else "always")
        self.rival = self.cluster.replica()
        self.asked, self.version_of, self.ends = {}, {}, []

    def step(self):
        moves = {self.ask: 2, self.delete: 1, self.finish: 2, self.run_controllers: 2, self.crash: 1, self.wait: 1}
        moves |= {self.cluster.step: 3, self.rival.run_pass: 1, self.rival.sync: 1}
        self.random.choices(list(moves), list(moves.values()))[0]()
        self.check()

    def ask(self):
        name, version = self.name(), self.random.choice("aab")
        if self.random.random() < 0.3:
            self.cluster.renew_account()
        self.cluster.ask(hook(version, name, annotations={keys.STEM: STEM}, labels={keys.INSTANCE: "shop"}))
        self.asked[self.cluster.request(name).meta.uid] = version, self.told_so_far()

    def told_so_far(self):
        """How many ends the ledger has. A Job may join a run whose end it does not have yet."""
        recorded = {run.job for run in self.cluster.ledger.runs if run.final} if self.cluster.ran else set()
        is_news = bool(self.ends) and self.ends[-1][0] not in recorded
        return len(self.ends) - is_news

    def name(self):
        return self.random.choice([STEM, STEM, "second", "third"])

    def delete(self):
        self.cluster.remove(JOB, self.name())

    def wait(self):
        self.cluster.wait(self.random.choice([1, 30]))

    def finish(self):
        for pod in self.cluster.live_pods:
            code = self.random.choice([0, 0, 1])
            self.ends.append((pod.job_name, code))
            self.cluster.finish(code)

    def run_controllers(self):
        before, live = len(self.cluster.ran), {pod.meta.uid for pod in self.cluster.live_pods}
        self.cluster.run_controllers()
        assert live <= {pod.meta.uid for pod in self.cluster.live_pods}, "killed a run"
        for name in self.cluster.ran[before:]:
            version = self.cluster.get(JOB, name)["spec"]["template"]["spec"]["containers"][0]["image"][-1]
            assert not (self.is_once and 0 in self.codes(version, 0)), "ran twice"
            self.version_of[name] = version

    def crash(self):
        """At some write, which may or may not have landed."""
        last, lands = len(self.cluster.writes) + self.random.randrange(1, 7), self.random.random() < 0.5

        def intercept(request):
            if request.method != "GET" and len(self.cluster.writes) >= last:
                if lands and len(self.cluster.writes) == last:
                    self.cluster.respond(request)
                raise Refuse(500)

        self.cluster.intercept = intercept
        self.cluster.step()
        self.cluster.recover()

    def codes(self, version, since):
        return [code for name, code in self.ends[since:] if self.version_of[name] == version]

    def check(self):
        for job in map(Job.parse, self.cluster.all(JOB)):
            if job.verdict and job.meta.uid in self.asked:
                version, since = self.asked.pop(job.meta.uid)
                codes = self.codes(version, 0 if self.is_once and job.verdict.succeeded else since)
                assert 0 in codes if job.verdict.succeeded else any(codes), f"a false result: {job.verdict}"


@pytest.mark.parametrize("seed", range(12))
def test_each_job_gets_a_true_result_and_nothing_is_killed_or_run_twice(seed):
    chaos = Chaos(seed)
    for _ in range(60):
        chaos.step()
    for _ in range(8):
        for move in (chaos.cluster.step, chaos.run_controllers, chaos.finish, chaos.check):
            move()
    assert all(job.verdict for job in map(Job.parse, chaos.cluster.all(JOB)))
