"""Slowing a namespace down that creates Jobs faster than they could be launched.

Admitted at full speed, its burst would start no sooner, and would take the processor from every other namespace's
launch. Pacing only delays an answer, and never for so long that the API server gives up on it.
"""

import threading

from jobledger.core.manifest.tree import Tree, text

JOBS_AT_ONCE, JOBS_A_SECOND = 20, 10
LONGEST_SECONDS = 1.0  # The API server gives a try 2 s.
_INTERVAL = 1 / JOBS_A_SECOND


class Pace:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: dict[str, float] = {}
        """When each namespace's latest Job was due, which is in the past until it has used up its allowance."""

    def due(self, review: Tree, answer: Tree, arrived: float) -> float:
        """When to send the answer. Only a Job that brings the operator work counts."""
        request = review["request"]
        if request.get("operation") != "CREATE" or request.get("dryRun") or "patch" not in answer["response"]:
            return arrived
        namespace, rested = text(request, "namespace"), arrived - JOBS_AT_ONCE * _INTERVAL
        with self._lock:
            self._last = {name: due for name, due in self._last.items() if due > rested}
            self._last[namespace] = min(self._last.get(namespace, rested) + _INTERVAL, arrived + LONGEST_SECONDS)
            return max(self._last[namespace], arrived)
