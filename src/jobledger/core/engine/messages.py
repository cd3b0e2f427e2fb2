"""What the pods of a run have to say, sorted into what may pass and what will not."""

from collections.abc import Iterator
from typing import NamedTuple

from jobledger.core.engine.world import World
from jobledger.core.objects import Pod
from jobledger.core.outcome import obstacles
from jobledger.core.runs import Run, State

_MOST = 10
_UNRESOLVED = ("CreateContainerConfigError", "FailedMount", "FailedCreate")
_NOT_FOUND = ("not found", "couldn't find", "non-existent")


class Messages(NamedTuple):
    transitioning: tuple[str, ...]
    errors: tuple[str, ...]
    unresolved: tuple[str, ...]
    """References to a Secret, ConfigMap, key or account that does not exist."""


def messages(run: Run, pods: list[Pod], world: World) -> Messages:
    """A failure is only transitional while a pod runs or attempts remain: until the run itself has come to nothing."""
    if run.state.releases:
        return Messages((), (), ())
    stuck = [(run.reason, run.message)] if run.state is State.FAILING else []
    stuck += [found for pod in pods for found in obstacles(pod, world.notices)]
    said = _few([run.message, *(message for _, message in stuck), *_failures(run)])
    unresolved = _few([m for reason, m in stuck if reason in _UNRESOLVED and any(w in m for w in _NOT_FOUND)])
    is_error = run.state is State.ERROR or run.state.is_over
    return Messages((), said, unresolved) if is_error else Messages(said, (), unresolved)


def _failures(run: Run) -> Iterator[str]:
    for attempt in reversed(run.attempts):
        if attempt.failures and attempt.message:
            yield f"pod {attempt.pod}: {attempt.message} ({attempt.reason})"


def _few(lines: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, lines)))[:_MOST]
