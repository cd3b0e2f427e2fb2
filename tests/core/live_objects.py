"""Jobs and pods as the API server returns them. Times are seconds after `START`."""

from datetime import UTC, datetime, timedelta
from typing import Any

from jobledger.core.ledger import Ledger, codec
from jobledger.core.manifest.tree import Tree

START = datetime(2030, 1, 1, tzinfo=UTC)
RUNNING: Tree = {"state": {"running": {}}}


def at(seconds: float) -> datetime:
    return START + timedelta(seconds=seconds)


def _stamp(seconds: float) -> str:
    return at(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")


def exited(code: int, log: str = "", reason: str = "", when: int = 5) -> Tree:
    reason = reason or ("Error" if code else "Completed")
    return {"state": {"terminated": {"exitCode": code, "reason": reason, "message": log, "finishedAt": _stamp(when)}}}


def waiting(reason: str, message: str = "") -> Tree:
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def restarted(now: Tree, last: Tree, restarts: int) -> Tree:
    return now | {"lastState": last["state"], "restartCount": restarts}


def job(
    ended: str = "", *, name: str = "migrate", meta: Tree | None = None, deleted: bool = False, **spec: Any
) -> Tree:
    """`ended` is `Complete`, `FailureTarget`, or the reason of a `Failed` condition."""
    metadata = {"namespace": "shop", "name": name, "uid": f"{name}-uid", "creationTimestamp": _stamp(0)}
    metadata |= {"annotations": {"jobledger.dev/hash": "h0123456789"}} | (meta or {})
    kind = ended if ended in ("Complete", "FailureTarget") else "Failed"
    condition = {"type": kind, "status": "True", "reason": ended, "lastTransitionTime": _stamp(9)}
    return {
        "metadata": metadata | ({"deletionTimestamp": _stamp(8)} if deleted else {}),
        "spec": spec,
        "status": {"conditions": [condition | {"message": "the Job says so"}] if ended else []},
    }


def pod(
    main: Tree,
    *,
    name: str = "a",
    created: int = 0,
    deleted: bool = False,
    policy: str = "Never",
    init: Tree | None = None,
    sidecar: Tree | None = None,
    second: Tree | None = None,
    **status: Any,
) -> Tree:
    """A pod of the Job `migrate`, with the recorder. Each container is given as its status."""
    first = {"jobledger-recorder": RUNNING, "proxy": sidecar, "prepare": init}
    rest = {"second": second, "migrate": main}
    always = {"restartPolicy": "Always"}
    owner = {"kind": "Job", "name": "migrate", "uid": "migrate-uid"}
    metadata = {"namespace": "shop", "name": name, "creationTimestamp": _stamp(created), "ownerReferences": [owner]}
    return {
        "metadata": metadata | ({"deletionTimestamp": _stamp(99)} if deleted else {}),
        "spec": {
            "restartPolicy": policy,
            "initContainers": [{"name": n} | ({} if n == "prepare" else always) for n, s in first.items() if s],
            "containers": [{"name": n} for n, s in rest.items() if s],
        },
        "status": {
            "phase": "Running",
            "startTime": _stamp(created),
            "initContainerStatuses": [{"name": n} | s for n, s in first.items() if s],
            "containerStatuses": [{"name": n} | s for n, s in rest.items() if s],
        }
        | status,
    }


def config_map(ledger: Ledger, stem: str = "migrate", **data: str) -> Tree:
    metadata = {"namespace": "shop", "name": f"jobledger.{stem}", "labels": {"jobledger.dev/ledger": "true"}}
    return {"metadata": metadata, "data": codec.data_of(ledger) | data}
