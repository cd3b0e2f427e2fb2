"""Holding `plan` to what a deploy then does."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from jobledger.api.plan import Planner
from jobledger.api.reading import connect
from jobledger.cli.helm.invocation import DryRun
from jobledger.core.deploys.forecast import Forecast
from tests.live.direct import Direct
from tests.live.harness import Result, wait_for

LAUNCHING = ("run", "queue", "replace")


@contextmanager
def coming_true(namespace: str, manifests: bytes, events: Sequence[str] = ()) -> Iterator[list[Forecast]]:
    """Take a plan, and check that the block launches as many Jobs as it said."""
    client = connect(os.environ["KUBECONFIG"], namespace=namespace)
    plan = [each.forecast for each in Planner(client, manifests, "helm").plan(events)]
    before, expected = _launched(namespace), sum(each.action in LAUNCHING for each in plan)
    yield plan
    launched = wait_for(lambda: _launched(namespace) - before, until=lambda new: len(new) >= expected)
    assert len(launched) == expected, plan


def as_planned(helm: Callable[..., Result], namespace: str, *command: object, check: bool = True) -> Result:
    """Install or upgrade, after a plan that must come true. `helm` may add a post-renderer."""
    dry_run = helm(*command, "--dry-run=server", "--output=json", check=check)
    if dry_run.returncode:
        result = helm(*command, check=False)
        assert result.returncode, f"only the dry run failed: {dry_run.stderr}"
        return result
    with coming_true(namespace, *DryRun.parse(dry_run.stdout)) as plan:
        result = helm(*command, check=check)
    if any(each.action == "fail" or each.stays_failed for each in plan):
        assert result.returncode, plan
    return result


@cache
def _direct(kubeconfig: str) -> Direct:
    return Direct(Path(kubeconfig))


def _launched(namespace: str) -> set[str]:
    """The UIDs of the real Jobs. One that is gone is still in a ledger, or in the Event of its pod's creation."""
    direct = _direct(os.environ["KUBECONFIG"])
    found = [each for kind in ("jobs", "configmaps", "events") for each in direct.read(namespace, kind)["items"]]
    jobs = [each["metadata"] for each in found if each["kind"] == "Job" and "managedBy" not in each["spec"]]
    runs = [entry for each in found for entry in json.loads(each.get("data", {}).get("runs.json", "[]"))]
    creators = [each["involvedObject"] for each in found if each.get("reason") == "SuccessfulCreate"]
    return {each["uid"] for each in (*jobs, *runs, *creators) if each.get("uid") and each.get("kind", "Job") == "Job"}
