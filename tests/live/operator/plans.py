"""Holding `plan` to account in every test that applies a ManagedJob and then waits for its state."""

import json
from dataclasses import dataclass, field

from jobledger.api.plan import Planner
from jobledger.api.reading import connect
from jobledger.core.deploys.changes import Planned
from tests.live.foresight import LAUNCHING
from tests.live.harness import Namespace, Object, Result

# A plan cannot foresee other errors, such as a quota.
_FORESEEN_ERRORS = ("InvalidSpec", "InvalidTemplate", "UnusableLedger")


@dataclass(frozen=True)
class PlannedNamespace(Namespace):
    plans: dict[str, tuple[Planned, set[str]]] = field(default_factory=dict, compare=False)
    """For each ManagedJob, its latest plan and the UIDs of the Jobs that it had by then."""

    def apply(self, *manifests: str | Object, check: bool = True) -> Result:
        if resources := [each for each in manifests if isinstance(each, dict) and each["kind"] == "ManagedJob"]:
            client = connect(str(self.cluster.kubeconfig), namespace=self.name)
            planner = Planner(client, "\n---\n".join(map(json.dumps, resources)).encode(), "apply")
            for manifest, planned in zip(planner.manifests(), planner.plan(), strict=True):
                entry = planner.entry(manifest)
                self.plans[planned.name] = planned, {run.uid for run in entry.observed.ledger.runs} if entry else set()
        return super().apply(*manifests, check=check)

    def check_plan(self, name: str, status: Object) -> None:
        """Only the first state that a test waits for counts: after that, the test may have changed the world."""
        if name not in self.plans:
            return
        planned, earlier = self.plans.pop(name)
        if actions := _actions_leading_to(status, earlier):
            assert planned.forecast.action in actions, (planned, status)


def _actions_leading_to(status: Object, earlier: set[str]) -> tuple[str, ...]:
    state, reason = status["state"], status.get("reason")
    if state == "error":
        return ("fail",) if reason in _FORESEEN_ERRORS else ()
    if state == "skipped" or reason == "Ignored":
        return ("skip",)
    if state == "updating":
        return ("queue", "replace")
    if uid := status.get("k8sJob", {}).get("uid"):
        return ("skip", "schedule") if uid in earlier else (*LAUNCHING, "schedule")
    return ()
