"""Many resources that change at awkward moments. The seed fixes the changes; the threads' timing is left to chance.

JOBLEDGER_SOAK_SEED chooses another seed.
"""

import os
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.live.faults import faults
from tests.live.faults.api import Api
from tests.live.faults.judge import Judge, Run, verdict_of
from tests.live.faults.process import Process
from tests.live.faults.workload import deploy, simulated, stand_in
from tests.live.harness import wait_for

pytestmark = pytest.mark.usefixtures("kubelet")

SEED = os.environ.get("JOBLEDGER_SOAK_SEED", "1")
PATIENCE = 180


class Story(NamedTuple):
    """One resource. Each change comes when the one before has reached a stage that is drawn at random."""

    api: Api
    judge: Judge
    name: str
    policy: str

    def tell(self, changes: int) -> None:
        draw = random.Random(f"{SEED} {self.name}")
        version, token, code = "", None, None
        for number in range(changes):
            change = f"{self.name}/{number}"
            stage = draw.choice((None, None, "created", "running", "ended")) if number < changes - 1 else "ended"
            # The first change is an edit. So is the one after a run with no exit code, which only Replace ends.
            must_replace = code is None
            kind = "edit" if must_replace else draw.choices(("edit", "rerun", "reinstall"), (7, 2, 1))[0]
            has_stand_in = kind == "edit" and draw.random() < 0.25
            if kind == "edit":
                is_endless = self.policy == "Replace" and stage == "running"
                version, code = f"v{number}", None if is_endless else draw.choice((0, 0, 0, 1, 3))
            elif kind == "rerun":
                token = change
            else:
                self.api.delete(f"managedjobs/{self.name}")
            if has_stand_in:
                self.api.create("jobs", stand_in(self.name, version, token))
            deploy(self.api, simulated(change, version, code, rerun=token, onChange=self.policy))
            if stage or must_replace:
                self._reaches(change, stage or "created")
            if has_stand_in and stage == "ended":
                self._reports(version, code)
        wanted = {"hash": version, "state": "failed" if code else "completed", "exitCode": code}
        wait_for(lambda: self.judge.status(self.name), PATIENCE, until=lambda status: wanted.items() <= status.items())

    def _reaches(self, change: str, stage: str) -> None:
        wait_for(lambda: (change, self.judge.stages[change]), PATIENCE, until=lambda seen: stage in seen[1])

    def _reports(self, version: str, code: int) -> None:
        name = f"{self.name}-stand-in-{version}"
        verdict = wait_for(lambda: verdict_of(self.judge.now["jobs"][name]), PATIENCE)
        assert verdict == ("failed" if code else "completed"), self.judge.now["jobs"][name]["status"]
        self.api.delete(f"jobs/{name}")


def soak(api: Api, judge: Judge, *, resources: int, changes_each: int) -> list[Run]:
    stories = [Story(api, judge, f"r{n}", "Replace" if n % 3 == 0 else "Queue") for n in range(resources)]
    with ThreadPoolExecutor(resources) as pool:
        list(pool.map(lambda story: story.tell(changes_each), stories))
    runs = judge.runs(replaceable={story.name for story in stories if story.policy == "Replace"})
    held = "jobledger.dev/record-outcome"
    wait_for(
        lambda: not [job for job in [*judge.now["jobs"].values()] if held in job["metadata"].get("finalizers", ())]
    )
    print(f"{resources * changes_each} changes, {len(runs)} runs, {sum(not r.verdict for r in runs)} of them replaced")
    return runs


def test_a_thousand_changes_and_a_hundred_kills(api: Api, judge: Judge, operator: Process) -> None:
    meddler = faults.Mayhem(operator)
    operator.start()
    runs = soak(api, judge, resources=50, changes_each=20)
    print(f"{operator.kills} kills; {dict(meddler.strikes)}")
    assert operator.kills >= 100
    assert {run.verdict for run in runs} == {"completed", "failed", ""}


def test_two_leaders_of_which_one_sees_late(api: Api, judge: Judge, new_operator: Callable[[], Process]) -> None:
    prompt, late = new_operator(), new_operator()
    meddler = faults.LateWatches(late)
    prompt.start()
    late.start()
    soak(api, judge, resources=15, changes_each=8)
    assert meddler.strikes["jobs"]
    assert "run is" in prompt.log()
    assert "run is" in late.log()
