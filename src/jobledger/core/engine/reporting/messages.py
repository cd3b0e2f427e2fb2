"""What the pods of a run have to say, sorted into what may pass and what will not."""

from collections.abc import Iterator

from jobledger.core.cluster.objects import Pod
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Run, State
from jobledger.core.ledger.outcome import obstacles
from jobledger.core.models import updated
from jobledger.core.resources import Status

_MOST = 10
# How Kubernetes tells of a Secret, ConfigMap, key or account that does not exist.
_UNRESOLVED = ("CreateContainerConfigError", "FailedMount", "FailedCreate")
_NOT_FOUND = ("not found", "couldn't find", "non-existent")


def with_messages(status: Status, run: Run, pods: list[Pod], observed: Observed) -> Status:
    """A failure is only transitional while a pod runs or attempts remain: until the run itself has come to nothing."""
    if run.state.is_success:
        return status
    stuck = [(run.reason, run.message)] if run.state is State.FAILING else []
    stuck += [found for pod in pods for found in obstacles(pod, observed.warnings)]
    said = _few([run.message, *(message for _, message in stuck), *_failures(run)])
    unresolved = _few([m for reason, m in stuck if reason in _UNRESOLVED and any(w in m for w in _NOT_FOUND)])
    status = updated(status, expression_errors=unresolved)
    is_error = run.state is State.ERROR or run.state.is_over
    return updated(status, error_messages=said) if is_error else updated(status, transitioning_messages=said)


def _failures(run: Run) -> Iterator[str]:
    for attempt in reversed(run.attempts):
        if attempt.failures and attempt.message:
            yield f"pod {attempt.pod}: {attempt.message} ({attempt.reason})"


def _few(lines: list[str]) -> tuple[str, ...] | None:
    return tuple(dict.fromkeys(filter(None, lines)))[:_MOST] or None
