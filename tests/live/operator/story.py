"""A release of charts/story managed or delegated, for deploys that fail, time out or are interrupted."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.live.direct import path_of
from tests.live.harness import BUSYBOX, ROOT, Executions, Helm, Namespace, Object, wait_for
from tests.live.plugin import Plugin

CHART = ROOT / "tests/live/charts/story"
STEM = "migrate"
PATIENCE = 90
WAITING = ("--wait", "--wait-for-jobs", f"--timeout={PATIENCE}s")

# What each Helm says under --debug once it has applied everything. Helm 4 says the same of a hook, which is one object.
_WAITS = {3: r"beginning wait for \d+ resources with", 4: r'waiting for resources" count=(?!1\b)'}


@dataclass(frozen=True)
class Version:
    code: str
    config: str = "one"
    extra: bool = False
    """Its ConfigMap has one more key."""
    typo: bool = False
    """Its image does not exist."""

    @property
    def values(self) -> Object:
        return {"code": self.code, "config": self.config, "extra": self.extra, "image": BUSYBOX + "-typo" * self.typo}

    def __str__(self) -> str:
        """What its pod writes: the code, then the config as a variable and as a file. No pod writes of a typo."""
        return f"{self.code}/{self.config}/{self.config}" + "+extra" * self.extra + "+typo" * self.typo


def ok(version: Version) -> str:
    return f"{version} ok"


def failed(version: Version) -> str:
    return f"{version} failed"


def unfinished(version: Version) -> str:
    return f"{version} unfinished"


@dataclass
class Deploy:
    """A Helm command under way."""

    major: int
    process: subprocess.Popen
    output: Path
    is_interrupted: bool = False
    has_hooked: Callable[[], bool] = bool

    def said(self) -> str:
        """Its errors, without the rest of what --debug prints."""
        return "\n".join(line for line in self.output.read_text().splitlines() if line.startswith("Error: "))

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def wait_until_applied(self) -> None:
        wait_for(lambda: self.has_ended() or self.has_hooked() or self.waits())

    def waits(self) -> bool:
        return bool(re.search(_WAITS[self.major], self.output.read_text()))

    def interrupt(self) -> None:
        if not self.is_interrupted:
            self.is_interrupted = True
            self.process.terminate()

    def finish(self, timeout: float = 2 * PATIENCE) -> int:
        """The exit code. Helm 3 would wait out its timeout on a failed Job, so it is stopped once it has seen one."""

        def ended() -> bool:
            # A rollback has no handler for the signal, and would leave the release pending.
            if self.major == 3 and "upgrade" in self.process.args and "Job is failed" in self.output.read_text():
                self.interrupt()
            return self.has_ended()

        wait_for(ended, timeout)
        return self.process.returncode


@dataclass
class Story:
    """In place of a version, None is a revision without the Job."""

    ns: Namespace
    helm: Helm
    plugin: Plugin
    executions: Executions
    folder: Path
    release: str = "shop"

    @property
    def atomic(self) -> str:
        return "--atomic" if self.helm.major == 3 else "--rollback-on-failure"

    @property
    def force(self) -> Sequence[str]:
        return ["--force"] if self.helm.major == 3 else ["--force-replace", "--server-side=false"]

    def command(self, version: Version | None, **values: object) -> list[str | Path]:
        file = self.folder / f"{self.release}.json"
        values |= version.values if version else {"job": False}
        file.write_text(json.dumps({"hostPath": self.executions.host_path, **values}))
        return ["upgrade", "--install", self.release, CHART, "--values", file, "--history-max=0", *WAITING]

    @contextmanager
    def running(self, *arguments: str | Path) -> Iterator[Deploy]:
        output, env = self.folder / f"{self.release}.log", self.helm.env
        if self.helm.major == 4:
            env["HELM_PLUGINS"] = str(self.plugin.directory)
        with output.open("w") as log:
            command = [f"helm{self.helm.major}", *arguments, "--debug"]
            process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=log, start_new_session=True)
        try:
            yield Deploy(self.helm.major, process, output)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @contextmanager
    def deploying(self, version: Version | None, *flags: str, **values: object) -> Iterator[Deploy]:
        renderer = self.plugin.executable if self.helm.major == 3 else "jobledger"
        managed = ("--post-renderer", renderer, "--post-renderer-args=--managed")
        with self.running(*self.command(version, **values), *managed, *flags) as deploy:
            yield deploy

    def passes(self, version: Version | None, *flags: str, **values: object) -> None:
        __tracebackhide__ = True
        with self.deploying(version, *flags, **values) as deploy:
            assert deploy.finish() == 0, f"the deploy of {version} failed, after {self.runs()}\n{deploy.said()}"

    def fails(self, version: Version, *flags: str, **values: object) -> None:
        """Deploy a version whose pod is made to fail."""
        __tracebackhide__ = True
        self.steer("fail", version)
        with self.deploying(version, *flags, **values) as deploy:
            assert deploy.finish() != 0, f"the deploy of {version} passed, after {self.runs()}"
            assert self.runs()[-1:] == [failed(version)], f"{version} did not fail: {self.runs()}\n{deploy.said()}"

    def roll_back(self, revision: int) -> None:
        self.helm("rollback", self.release, str(revision), *WAITING)

    def revisions(self) -> list[Object]:
        return json.loads(self.helm("history", self.release, "--output=json").stdout)

    def steer(self, how: str, version: Version, on: bool = True) -> None:
        """Make its pods `hold` before they end, or `fail`."""
        file = Path(self.executions.host_path, f"{how}-{version.code}-{version.config}")
        file.touch() if on else file.unlink(missing_ok=True)

    def let_go(self) -> None:
        for file in Path(self.executions.host_path).glob("hold-*"):
            file.unlink()

    def runs(self) -> list[str]:
        """What each pod ran with and how it ended, in the order in which they started."""
        lines = [line.split() for line in self.executions.lines()]
        ends = {words[1]: words[2] for words in lines if words[0] == "end"}
        return [f"{words[2]} {ends.get(words[1], 'unfinished')}" for words in lines if words[0] == "start"]

    def wait_for_start(self, version: Version) -> None:
        wait_for(self.runs, until=lambda runs: runs[-1:] == [unfinished(version)])

    def is_answered(self) -> bool:
        """Whether the operator has nothing left to start or to wait for, but a run that cannot start."""
        resource = self.ns.find("managedjob", STEM)
        return not resource or (
            resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
            and resource["status"]["state"] not in ("waiting", "updating", "pending", "running")
        )

    def stand_ins(self) -> list[Object]:
        return [each for each in self.ns.items("jobs") if "managedBy" in each["spec"]]

    def real_jobs(self) -> list[str]:
        jobs = self.ns.items("jobs", f"jobledger.dev/stem={STEM}")
        return [each["metadata"]["name"] for each in jobs if "managedBy" not in each["spec"]]

    def close(self) -> None:
        """Leave no pod running, and nothing for the operator's gauges to count in a later test."""
        self.let_go()
        self.ns.cluster.direct.send("DELETE", path_of(self.ns.name, "managedjobs"))


@dataclass
class HookStory(Story):
    """Plain Helm, in a delegated namespace."""

    events: str = "pre-install,pre-upgrade,pre-rollback"

    @contextmanager
    def running(self, *arguments: str | Path) -> Iterator[Deploy]:
        before = self.hook_uid()
        with super().running(*arguments) as deploy:
            deploy.has_hooked = lambda: self.hook_uid() not in ("", before)
            yield deploy

    @contextmanager
    def deploying(self, version: Version | None, *flags: str, **values: object) -> Iterator[Deploy]:
        with self.running(*self.command(version, hook=self.events, **values), *flags) as deploy:
            yield deploy

    def times_out(self, version: Version, **values: object) -> None:
        """Leave its run under way. A deploy that gave up before there was one is made again."""
        self.steer("hold", version)

        def has_left_a_run() -> bool:
            with self.deploying(version, "--timeout=3s", **values) as deploy:
                assert deploy.finish() != 0
            return bool(
                self.ns.find("job", STEM) or any("finalizers" in job["metadata"] for job in self.ns.items("jobs"))
            )

        wait_for(has_left_a_run)
        self.wait_for_start(version)

    def hook_uid(self) -> str:
        return hook["metadata"]["uid"] if (hook := self.ns.find("job", STEM)) else ""

    def is_answered(self) -> bool:
        hook = self.ns.find("job", STEM)
        return not hook or "conditions" in hook["status"] or "typo" in str(hook["spec"])
