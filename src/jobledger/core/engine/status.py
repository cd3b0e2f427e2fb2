"""A resource's status: a view of its ledger. It describes the work, never the reconciler."""

import re
from datetime import datetime

from jobledger.core.engine.world import Refusal
from jobledger.core.ledger import Ledger
from jobledger.core.resources import Condition, K8sJob, ManagedJob, Status
from jobledger.core.runs import Run, State


def status_of(resource: ManagedJob, ledger: Ledger, now: datetime) -> Status:
    run = ledger.current
    if resource.problem or run is None:
        return troubled_status(resource, Refusal("InvalidSpec", resource.problem, can_pass=False), now)
    job = _k8s_job(run, resource) if run.uid else None
    message = job.message if job else run.message
    return Status(
        observed_generation=resource.generation,
        state=run.state,
        ready=run.state.releases,
        up_to_date=bool(run.uid) or run.state.is_over,
        hash=run.hash,
        reason=run.reason,
        message=message,
        exit_code=run.exit_code,
        k8s_job=job,
        last_run=launched.started_at if (launched := ledger.last_launched) else None,
        completion_time=run.finished_at if run.state is State.COMPLETED else None,
        conditions=_conditions(resource, run.but(message=message), now),
    )


def troubled_status(resource: ManagedJob, trouble: Refusal, now: datetime) -> Status:
    """The status while nothing can be decided. It names no hash, so that nobody takes it for an outcome."""
    run = Run(
        state=State.ERROR, reason=trouble.reason, message=trouble.message, retry_at=now if trouble.can_pass else None
    )
    return Status(
        observed_generation=resource.generation,
        state=run.state,
        ready=False,
        up_to_date=False,
        reason=run.reason,
        message=run.message,
        conditions=_conditions(resource, run, now),
    )


def _k8s_job(run: Run, resource: ManagedJob) -> K8sJob:
    namespace = resource.meta.namespace
    if run.state.is_over:
        message = f"Job {run.job} has ended: {_how_it_ended(run)}; see: jobledger status -n {namespace}"
    elif run.state is State.RUNNING:
        retries = run.message.removeprefix("running")
        message = f"Job {run.job} is already running{retries}; see: kubectl logs -n {namespace} -f job/{run.job}"
    else:
        message = f"Job {run.job} was created: {run.message}; see: kubectl describe -n {namespace} job/{run.job}"
    return K8sJob(namespaced_name=f"{namespace}/{run.job}", uid=run.uid, message=message)


def _how_it_ended(run: Run) -> str:
    return run.message if run.message.startswith(run.state) else f"{run.state}, {run.message}"


def _conditions(resource: ManagedJob, run: Run, now: datetime) -> tuple[Condition, ...]:
    holds = {
        "Ready": run.state.releases,
        "Reconciling": not (run.state.releases or run.is_stalled),
        "Stalled": run.is_stalled,
    }
    since = {(str(each.type), str(each.status)): each.last_transition_time for each in resource.status.conditions}
    reason = run.reason if re.fullmatch(r"[A-Za-z]\w*", run.reason) else run.state.title()
    return tuple(
        Condition.model_validate(
            {
                "type": kind,
                "status": str(is_true),
                "reason": reason,
                "message": run.message if is_true or kind == "Ready" else "",
                "last_transition_time": since.get((kind, str(is_true)), now),
                "observed_generation": resource.generation,
            }
        )
        for kind, is_true in holds.items()
    )
