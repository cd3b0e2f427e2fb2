"""A verdict on a history of deploys, from one log that the deployer and the pods both append to.

It knows nothing of the product. The lines are:

    deploy VERSION      an install, upgrade or rollback begins; the version is `-` if the Job is left out
    exit CODE [cut]     it has ended; `cut` if the test interrupted it, or gave it too little time
    uninstall           with nothing running
    start POD VERSION   a pod says which code and configuration it has
    end POD ok|failed
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

NO_JOB = "-"


def faults(lines: Iterable[str], *, is_over: bool = True) -> list[str]:
    """`is_over` says that every pod has had the time to end."""
    judge = _Judge()
    hear = {"deploy": judge.deploy, "exit": judge.exit, "start": judge.start, "end": judge.end}
    hear["uninstall"] = judge.uninstall
    found = [fault for word, *rest in map(str.split, lines) for fault in hear[word](*rest) or ()]
    return found + [f"{version} never ended" for version in judge.running.values() if is_over]


@dataclass
class _Judge:
    deploying: str = NO_JOB
    asked: list[str] = field(default_factory=list)
    """The versions that may yet start, oldest first. A run uses up its own deploy and all before it."""
    running: dict[str, str] = field(default_factory=dict)
    succeeded: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)
    """The versions whose latest deploy reported a failure."""
    last_end: tuple[str, str] | None = None

    def deploy(self, version: str) -> None:
        self.deploying = version
        self.asked.append(version)
        self.refused.discard(version)

    def exit(self, code: str, cut: str = "") -> Iterator[str]:
        version = self.deploying
        is_done = version == NO_JOB or version in self.succeeded
        if code == "0":
            if not is_done:
                yield f"the deploy of {version} passed, though it had not succeeded"
        elif not cut:
            self.refused.add(version)
            if is_done:
                yield f"the deploy of {version} failed, though nothing was left to run"
            elif self.last_end != (version, "failed"):
                yield f"the deploy of {version} failed, though its run had not"

    def uninstall(self) -> None:
        self.asked, self.succeeded, self.last_end = [], set(), None

    def start(self, pod: str, version: str) -> Iterator[str]:
        yield from (f"{version} started while {other} ran" for other in self.running.values())
        self.running[pod] = version
        if version in self.succeeded:
            yield f"{version} ran again after it had succeeded"
        elif version in self.asked:
            del self.asked[: self.asked.index(version) + 1]
        else:
            yield f"{version} ran, which no deploy was asking for"

    def end(self, pod: str, outcome: str) -> Iterator[str]:
        version = self.running.pop(pod)
        self.last_end = version, outcome
        if outcome == "ok":
            self.succeeded.add(version)
            if version in self.refused:
                yield f"the deploy of {version} failed, though it went on to succeed"
