"""People's commands among the faults: decided on an old view, and carried out late, twice or never."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.interventions import Approve, Asker, Cancel, Forget, Resolve
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import State, codec
from jobledger.core.ledger.gates import passage
from tests.engine.model import STEM
from tests.engine.test_chaos import Chaos

pytestmark = pytest.mark.thorough


class OnCallChaos(Chaos):
    def __init__(self, seed):
        self.needs_approval, self.decisions, self.approved = seed % 2, [], set()
        self.done = {"cancel": set(), "resolve": set(), "forget": set()}
        self.never_to_start = set()
        super().__init__(seed)

    def weights(self):
        return super().weights() | {self.uninstall: 0, self.finish: 2, self.ask: 14, self.carry_out: 10}

    def apply(self, version, spec):
        self.model.apply(version, **spec)
        if self.needs_approval:
            self.model.resource["metadata"].setdefault("annotations", {})[keys.APPROVAL] = "required"

    def ask(self):
        observed = self.random.choice([self.model.view(), *self.views[-2:]]).observed
        subject = SimpleNamespace(stem=STEM, observed=observed, status=observed.resource.status, delegated=False)
        command = self.random.choice([Cancel, Resolve, Forget, Approve])
        version = self.random.choice("abcdef") if command is Forget else ""
        with suppress(JobledgerError):
            self.decisions.append(command(Asker("on-call"), version).decide(subject, self.model.now))

    def carry_out(self):
        if not self.decisions:
            return
        decision = self.random.choice(self.decisions[-3:])
        if decision.approval:
            self.approved.add(decision.approval.hash)
            self.model.others["JobApproval", STEM] = {"spec": decision.approval.as_json()}
        if decision.update:
            before = self.model.ledger
            with suppress(JobledgerError):
                after = decision.update.change(before)
                assert decision.update.change(after) == after, "a repeat did more"
                self.model.config_map = self.model._written(self.model.config_map | {"data": codec.data_of(after)})
                self.note(before, after)

    def note(self, before, after):
        if after != before:
            asked = after.interventions[-1]
            self.done[asked.command].add(asked.hash)
            self.tokens += asked.command == "forget"
            self.never_to_start |= {run.ordinal for run in after.runs if run.cancelled and not run.uid}

    def edit(self):
        self.apply(self.random.choice("abcdef"), self.policies)

    def may_run(self, job):
        assert job.ordinal not in self.never_to_start, "ran though cancelled before its launch"
        assert job.hash in self.approved or not self.needs_approval, "ran unapproved"
        is_done = job.hash in self.completed(job.epoch) | self.done["resolve"]
        return not is_done or job.hash in self.done["forget"]

    def check_success(self):
        super().check_success()
        ledger = self.model.ledger
        done = {version for version, state in ledger.versions.items() if state is State.COMPLETED}
        assert done <= self.completed(ledger.epoch) | self.done["resolve"], "a false success"
        for job in map(Job.parse, self.model.jobs.values()):
            if keys.STOPPED in job.meta.annotations:
                assert job.hash in self.done["cancel"], "stopped unasked"


@pytest.mark.parametrize("seed", range(30))
def test_commands_do_only_what_was_asked_and_leave_nothing_undone(seed):
    chaos = OnCallChaos(seed)
    model = chaos.model
    for _ in range(600):
        chaos.step()
    model.settle(until=lambda _: chaos.check())
    running = {pod.job_uid for pod in model.live_pods if pod.job_name in model.jobs}
    assert not [run for run in model.ledger.runs if run.cancelled and (run.uid in running or not run.state.is_over)]

    model.others["JobApproval", STEM] = {"spec": {"hash": "last", "by": "on-call"}}
    chaos.approved.add("last")
    chaos.apply("last", chaos.policies)
    chaos.calm_down()
    assert (model.ran.count("last"), passage(model.ledger, "last").answer != "wait") == (1, True)
