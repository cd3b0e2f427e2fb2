"""Whether an object that a run waits for is ready, at its current version."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jobledger.core.cluster.objects import Job
from jobledger.core.manifest.tree import Tree, dig, mapping, sequence, text

Condition = Literal["Ready", "NotReady", "Missing", "Failed", "Cycle"]


class Reference(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Readiness(NamedTuple):
    condition: Condition
    detail: str = ""
    hash: str = ""
    waits_for: tuple[Reference, ...] = ()
    """What it needs in turn. A Service that is only another's alias is as ready as that one."""


def readiness(kind: str, tree: Tree | None, endpoint_slices: Sequence[Tree] = ()) -> Readiness:
    if tree is None or dig(tree, "metadata", "deletionTimestamp"):
        return Readiness("Missing")
    if kind == "Service":
        return _service(tree, endpoint_slices)
    if kind == "Job":
        verdict = Job.parse(tree).verdict
        if verdict is None:
            return Readiness("NotReady", "unfinished")
        return Readiness("Ready") if verdict.succeeded else Readiness("Failed", verdict.reason)
    if dig(tree, "status", "observedGeneration") != dig(tree, "metadata", "generation"):
        return Readiness("NotReady", "just changed")
    return _workload(kind, tree) if kind in ("Deployment", "StatefulSet") else _resource(tree)


def _resource(tree: Tree) -> Readiness:
    state, version = text(tree, "status", "state"), text(tree, "status", "hash")
    if dig(tree, "status", "ready"):
        return Readiness("Ready", hash=version)
    if state == "waiting" and not text(tree, "spec", "satisfiedBy"):
        after = tuple(Reference(text(each, "kind"), text(each, "name")) for each in sequence(tree, "spec", "after"))
        return Readiness("NotReady", state, version, tuple(each for each in after if each.kind.endswith("Job")))
    return Readiness("Failed" if _holds(tree, "Stalled") else "NotReady", state, version)


def _workload(kind: str, tree: Tree) -> Readiness:
    spec, status = mapping(tree, "spec"), mapping(tree, "status")
    if any(text(each, "reason") == "ProgressDeadlineExceeded" for each in sequence(status, "conditions")):
        return Readiness("Failed", "ProgressDeadlineExceeded")
    if not (wanted := spec.get("replicas", 1)):
        return Readiness("NotReady", "scaled to zero")
    to_update = wanted - (dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0)
    if text(spec, "updateStrategy", "type") == "OnDelete":  # Nothing will update its pods by itself.
        to_update = 0
    if (updated := status.get("updatedReplicas", 0)) < to_update:
        return Readiness("NotReady", f"{updated} of {to_update} pods updated")
    if kind == "Deployment" and status.get("replicas", 0) > updated:
        return Readiness("NotReady", "old pods remain")
    if (available := status.get("availableReplicas", 0)) < wanted:
        return Readiness("NotReady", f"{available} of {wanted} pods available")
    return Readiness("Ready")


def _service(tree: Tree, endpoint_slices: Sequence[Tree]) -> Readiness:
    if text(tree, "spec", "type") == "ExternalName":
        namespace = re.escape(text(tree, "metadata", "namespace"))
        alias = re.fullmatch(rf"([a-z0-9-]+)\.{namespace}\.svc(\..*)?", text(tree, "spec", "externalName"))
        # What lies outside the namespace is not ours to look at, and is taken on trust.
        return Readiness("NotReady", waits_for=(Reference("Service", alias[1]),)) if alias else Readiness("Ready")
    endpoints = (endpoint for each in endpoint_slices for endpoint in sequence(each, "endpoints"))
    # A headless Service may publish its pods as ready before they serve.
    if any(False not in (dig(e, "conditions", "ready"), dig(e, "conditions", "serving")) for e in endpoints):
        return Readiness("Ready")
    return Readiness("NotReady", "no ready endpoint")


def _holds(tree: Tree, condition: str) -> bool:
    conditions = sequence(tree, "status", "conditions")
    return any((text(each, "type"), text(each, "status")) == (condition, "True") for each in conditions)
