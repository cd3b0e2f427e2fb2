"""A seeded series of deploys, of which about two in five fail, logged for tests/histories/judge.py.

It looks at the cluster only to know when to go on, and which steps Helm itself would refuse.
"""

import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import count
from pathlib import Path

from tests.histories.judge import NO_JOB
from tests.live.harness import wait_for
from tests.live.operator.story import WAITING, Deploy, Story, Version, ok

# How long a held run goes on once the next deploy waits: time for a run that would overlap it to start.
_LINGER = 3


class History:
    def __init__(self, story: Story, seed: int) -> None:
        self.story, self.random, self.numbers = story, random.Random(f"{seed}/{story.helm.major}"), count(1)
        self.versions: list[Version] = []
        """Each one that was asked for, in order, in any installation."""
        self.revisions: list[Version | None] = []
        self.statuses: list[str] = []
        self.earlier_runs = 0
        self.steps: list[str] = []

    def step(self) -> None:
        """Make one deploy."""
        choices = self._choices()
        (chosen,) = self.random.choices(list(choices), list(choices.values()))
        self.steps.append(chosen.__name__)
        chosen()

    def settle(self) -> None:
        """Until no run is under way or queued, but for one that cannot start."""

        def is_at_rest() -> bool:
            if not self.story.is_answered():
                return False
            pods = [
                each for each in self.story.ns.items("pods") if "typo" not in each["spec"]["containers"][0]["image"]
            ]
            return all(each["status"]["phase"] in ("Succeeded", "Failed") for each in pods)

        self.story.let_go()
        wait_for(is_at_rest)

    def _choices(self) -> dict[Callable[[], None], float]:
        choices = {self.new_code: 4, self.typo: 1, self.slow: 2}
        if self.revisions:
            choices |= {self.new_config: 2, self.go_back: 4, self.unchanged: 1.5, self.reinstall: 0.6}
        if self._good():
            choices[self.hotfix] = 3
        if "deployed" in self.statuses:
            choices[self.atomic] = 1.5
            # Helm deletes only what the deployed revision has, and refuses to roll back onto what it so left behind.
            if self._deployed():
                choices[self.without_the_job] = 1.2
        if self._rollback_targets():
            choices[self.roll_back] = 2.5
        return choices

    def new_code(self) -> None:
        self._upgrade(self._with_new_code(), 0.4)

    def new_config(self) -> None:
        self._upgrade(self._with_new_config(self.versions[-1]), 0.35)

    def hotfix(self) -> None:
        self._upgrade(self._with_new_config(self._good()[-1]), 0.15)

    def go_back(self) -> None:
        self._upgrade(self.random.choice(self.versions), 0.4)

    def unchanged(self) -> None:
        self._upgrade(self.versions[-1], 0.4)

    def typo(self) -> None:
        self._upgrade(replace(self._with_new_code(), typo=True), 0)

    def atomic(self) -> None:
        self._upgrade(self._with_new_code(), 0.7, self.story.atomic)

    def without_the_job(self) -> None:
        self._deploy(None, self.story.deploying(None))

    def reinstall(self) -> None:
        self.settle()
        self.story.helm("uninstall", self.story.release, "--wait")
        self._log("uninstall")
        self.revisions, self.statuses, self.earlier_runs = [], [], len(self.story.runs())
        self.go_back()

    def roll_back(self) -> None:
        revision = self.random.choice(self._rollback_targets())
        if version := self.revisions[revision - 1]:
            # Helm 3 would wait out its timeout, and a rollback cannot be interrupted.
            self.story.steer("fail", version, self.random.random() < 0.4 and self.story.helm.major == 4)
        self._deploy(version, self.story.running("rollback", self.story.release, str(revision), *WAITING))

    def slow(self) -> None:
        version, times_out = self._with_new_code(), self.random.random() < 0.5
        flags = ["--timeout=4s"] * times_out
        if self.random.random() < 0.25 and "deployed" in self.statuses:
            flags.append(self.story.atomic)
        if self.random.random() < 0.5:  # Otherwise it may be queued behind an earlier one.
            self.story.let_go()
        self.story.steer("hold", version)
        self.story.steer("fail", version, self.random.random() < 0.4)
        delay = self.random.uniform(0, 4)

        def cut(deploy: Deploy) -> None:
            if not times_out:
                _give(deploy, delay)
                deploy.interrupt()

        self._deploy(version, self.story.deploying(version, *flags), cut)

    def _upgrade(self, version: Version, chance_of_failing: float, *flags: str) -> None:
        self.story.steer("fail", version, self.random.random() < chance_of_failing)
        self._deploy(version, self.story.deploying(version, *flags), self._cut_once_stuck if version.typo else None)

    def _deploy(
        self,
        version: Version | None,
        command: AbstractContextManager[Deploy],
        cut: Callable[[Deploy], None] | None = None,
    ) -> None:
        self._log(f"deploy {version or NO_JOB}")
        with command as deploy:
            deploy.wait_until_applied()
            if cut:
                cut(deploy)
            elif not _give(deploy, _LINGER):
                self.story.let_go()
            code = deploy.finish()
        self._log(f"exit {code}" + " cut" * bool(cut))
        print(
            f"{self.steps[-1]} {version or NO_JOB}: exit {code}",
            deploy.said(),
        )

        self.versions += [version] * bool(version)
        fallback = self._deployed()
        self.statuses = [each["status"] for each in self.story.revisions()]
        # A second new revision is Helm's own rollback.
        self.revisions += [version, fallback][: len(self.statuses) - len(self.revisions)]

    def _cut_once_stuck(self, deploy: Deploy) -> None:
        self.story.let_go()
        wait_for(lambda: deploy.has_ended() or "ErrImageNeverPull" in str(self.story.ns.items("pods")))
        deploy.interrupt()

    def _with_new_code(self) -> Version:
        last = self.versions[-1] if self.versions else Version("")
        return replace(last, code=f"code{next(self.numbers)}", typo=False)

    def _with_new_config(self, version: Version) -> Version:
        return replace(version, config=f"config{next(self.numbers)}", extra=self.random.random() < 0.4, typo=False)

    def _good(self) -> list[Version]:
        runs = self.story.runs()[self.earlier_runs :]
        return [version for version in self.versions if ok(version) in runs]

    def _deployed(self) -> Version | None:
        return self.revisions[self.statuses.index("deployed")] if "deployed" in self.statuses else None

    def _rollback_targets(self) -> list[int]:
        """Not what cannot start, nor the failure that stands: either would wait out the timeout."""
        good, last_run = self._good(), "".join(self.story.runs()[-1:]).partition(" ")[0]

        def is_target(version: Version | None) -> bool:
            if version is None or version in good:
                return True
            is_standing = version == self.versions[-1] or str(version) == last_run
            # Helm refuses to roll back onto an object that a failed upgrade left, and a revision without the Job kept.
            return not (version.typo or is_standing or self.revisions[-1] is None)

        return [number for number, version in enumerate(self.revisions[:-1], 1) if is_target(version)]

    def _log(self, line: str) -> None:
        with Path(self.story.executions.host_path, "log").open("a") as log:
            log.write(line + "\n")


def _give(deploy: Deploy, seconds: float) -> bool:
    """Whether it ends within that time."""
    deadline = time.monotonic() + seconds
    wait_for(lambda: deploy.has_ended() or time.monotonic() >= deadline)
    return deploy.has_ended()
