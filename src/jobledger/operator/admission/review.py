"""Answering an AdmissionReview from the watches alone. It changes nothing, so a dry run is like any other."""

import json
import time
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple

from jobledger.core.identity.names import ledger_name
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger.core.policy.admission import Decision, on_create, on_update
from jobledger.operator import metrics
from jobledger.operator.admission.policies import Policies
from jobledger.operator.admission.server import Unanswerable
from jobledger.operator.cache import Cache
from jobledger.operator.queue import Key

_SYNC_SECONDS, _SYNC_PERIOD = 1.5, 0.05
_LONGEST_NAME = 63


class Scope(NamedTuple):
    """The watches of one namespace, or of all."""

    cache: Cache
    policies: Policies

    @property
    def is_synced(self) -> bool:
        return self.cache.is_synced and self.policies.is_synced


def answer(scopes: Mapping[str | None, Scope], review: Tree) -> Tree:
    request = mapping(review, "request")
    is_overlong = any(len(text(request, field)) > _LONGEST_NAME for field in ("uid", "namespace"))  # Pacing holds them.
    if is_overlong or not (text(request, "uid") and mapping(request, "object", "spec")):
        raise Unanswerable(400, "the request is not an AdmissionReview of a Job")
    with metrics.ADMISSION_SECONDS.time():
        decision = _decide(scopes, request)
    metrics.ADMISSIONS.labels(decision.outcome).inc()
    response = {"uid": request["uid"], **_response(decision)}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def _decide(scopes: Mapping[str | None, Scope], request: Tree) -> Decision:
    job, namespace = request["object"], text(request, "namespace")
    if request.get("operation") == "UPDATE":
        return on_update(job, mapping(request, "oldObject"))
    if not (scope := scopes.get(namespace) or scopes.get(None)):  # Delegated, it would wait for ever.
        raise Unanswerable(503, f"this replica of jobledger does not serve namespace {namespace}")
    _await_sync(scope, namespace)
    return on_create(
        job, scope.policies.of(namespace), lambda stem: scope.cache.resource_kind(Key(namespace, ledger_name(stem)))
    )


def _await_sync(scope: Scope, namespace: str) -> None:
    """A replica is ready once any listed namespace is synced, and a restarted one is called even before that."""
    deadline = time.monotonic() + _SYNC_SECONDS
    while not scope.is_synced:
        if time.monotonic() > deadline:
            raise Unanswerable(503, f"jobledger has not yet read namespace {namespace}; see the operator's log")
        time.sleep(_SYNC_PERIOD)


def _response(decision: Decision) -> Tree:
    if decision.outcome == "denied":
        return {"allowed": False, "status": {"code": 400, "message": decision.message}}
    if decision.patch:
        patch = json.dumps([operation.as_json() for operation in decision.patch])
        return {"allowed": True, "patchType": "JSONPatch", "patch": b64encode(patch.encode()).decode()}
    return {"allowed": True, "warnings": [decision.message] if decision.message else []}
