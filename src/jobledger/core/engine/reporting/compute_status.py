"""The one function that gives a status, for a resource, a plain Job or a CronJob.

It is a view of the ledger and of what is live. It describes the work, never the reconciler.
"""

import re
from datetime import datetime

from jobledger.core.engine.history import rebuild
from jobledger.core.engine.observed import Observed, Refusal
from jobledger.core.engine.reporting import ansible_status
from jobledger.core.engine.reporting.messages import with_messages
from jobledger.core.engine.reporting.version_status import VersionStatus, version_status
from jobledger.core.engine.scheduling import dependencies
from jobledger.core.engine.scheduling.repeats import Series
from jobledger.core.ledger import Reason, Result, Run, State, result_of
from jobledger.core.models import updated
from jobledger.core.resources import Resource
from jobledger.core.resources.status import Condition, DependencyStatus, K8sJob, OvertakenRun, ReconcileStatus, Status


def status_of(observed: Observed, now: datetime) -> Status:
    """`observed.ledger` must already hold what was observed."""
    resource = observed.resource
    if resource and resource.problem:
        return troubled_status(resource, Refusal(Reason.INVALID_SPEC, resource.problem, retryable=False), now)
    if (found := version_status(observed, now)) is None:
        return Status()
    answer = _result(found, observed).answer
    status = updated(_of_version(found, observed), ready=answer == "succeeded")
    status = _with_pods(_with_history(status, found, observed), found.run, observed)
    if resource is None:
        return updated(status, create_event_succeeded=State.COMPLETED in observed.ledger.versions.values())
    health, reason = _health(found, answer), found.run.reason or found.run.state
    status = updated(
        status,
        observed_generation=resource.generation,
        create_event_succeeded=observed.ledger.created,
        dependencies=_dependencies(found.run, resource, observed) or None,
        link_override=resource.spec.satisfied_by if resource.spec and not found.run.uid else None,
        completed_versions=rebuild.completed_versions(observed.ledger),
        conditions=_conditions(resource, health, reason, status.message or "", now),
    )
    return ansible_status.reported(status, found.run, observed)


def _of_version(found: VersionStatus, observed: Observed) -> Status:
    run, cron_job = found.run, observed.cron_job
    job = K8sJob.of(run, observed.namespace) if run.uid else None
    is_between_runs = found.series and found.next_run and not found.is_endless
    return Status(
        state=run.state,
        up_to_date=(not run.is_due or run.continues) and not found.overtaken,
        skipped=run.state is State.SKIPPED,
        hash=run.hash,
        reason=run.reason,
        message=job.message if job and not is_between_runs else run.message,
        exit_code=run.exit_code,
        k8s_job=job,
        overtaken_run=_overtaken(found.overtaken) if found.overtaken else None,
        creation_time=cron_job.meta.created if cron_job else run.created_at,
        completion_time=run.finished_at if run.state is State.COMPLETED else None,
        schedule=cron_job.schedule if cron_job else None,
        next_run=found.next_run,
        reconcile_status=_count(found.series) if found.series else None,
    )


def _with_history(status: Status, found: VersionStatus, observed: Observed) -> Status:
    run = found.run
    launched = [each for each in observed.ledger.runs if each.uid and each.epoch == observed.ledger.epoch]
    others = [each for each in launched if found.is_endless and each.uid != run.uid and not each.state.is_over]
    return updated(
        status,
        defined=bool(launched or observed.cron_job or run.uid or run.reason == Reason.SATISFIED),
        error_count=sum(each.failures for each in (run, *others)),
        last_run=max(filter(None, (each.started_at for each in (run, *launched))), default=None),
    )


def _with_pods(status: Status, run: Run, observed: Observed) -> Status:
    pods = [pod for job in observed.present_jobs if job.is_unfinished for pod in observed.pods_of(job) if pod.is_live]
    return with_messages(updated(status, running_count=sum(pod.is_running for pod in pods)), run, pods, observed)


def troubled_status(resource: Resource, trouble: Refusal, now: datetime) -> Status:
    """The status while nothing can be decided. It names no hash, so that nobody takes it for an outcome."""
    health = "Reconciling" if trouble.retryable else "Stalled"
    status = Status(
        observed_generation=resource.generation,
        state=State.ERROR,
        ready=False,
        up_to_date=False,
        reason=trouble.reason,
        message=trouble.message,
        error_messages=(trouble.message,),
        last_known=rebuild.gist(resource.status),
        conditions=_conditions(resource, health, trouble.reason, trouble.message, now),
    )
    return ansible_status.troubled(status, resource, trouble)


def _dependencies(run: Run, resource: Resource, observed: Observed) -> tuple[DependencyStatus, ...]:
    if (spec := resource.spec) is None:
        return ()
    if not run.is_due:
        was_awaited = run.reason == Reason.SATISFIED if spec.satisfied_by else run.uid or not run.state.is_over
        return dependencies.all_ready(spec) if was_awaited else ()
    if dependencies.look_ups(observed.ledger, observed):  # Only the operator looks them up.
        return resource.status.dependencies or ()
    return dependencies.statuses(observed, spec)


def _count(series: Series) -> ReconcileStatus:
    if series.total is None:
        words = f"{series.done} succeeded so far; it repeats for ever"
    else:
        words = f"{series.done} of {series.total} iterations completed"
    return ReconcileStatus(completed_iterations=series.done, total_iterations=series.total, msg=words)


def _overtaken(run: Run) -> OvertakenRun:
    return OvertakenRun(hash=run.hash, job=run.job, state=run.state, message=run.message)


def _result(found: VersionStatus, observed: Observed) -> Result:
    """Endless work, and a Job that no resource asks for, have no version to be done with. Their last run counts."""
    if found.is_endless or observed.resource is None:
        return Result.of_run(found.last_ended or found.run)
    return result_of(observed.ledger, found.run.hash)


def _health(found: VersionStatus, answer: str) -> str:
    """Which condition holds. Deployers wait for Ready, so endless work has it between runs and during them."""
    run = found.run
    if run.is_stalled or run.reason in dependencies.STALLING_REASONS:
        return "Stalled"
    if run.state is not State.ERROR and answer != "undecided":
        return "Ready" if answer == "succeeded" else "Stalled"
    return "Ready" if found.is_endless and not found.series else "Reconciling"


def _conditions(resource: Resource, health: str, reason: str, message: str, now: datetime) -> tuple[Condition, ...]:
    since = {(str(each.type), str(each.status)): each.last_transition_time for each in resource.status.conditions}
    return tuple(
        Condition.model_validate(
            {
                "type": kind,
                "status": str(kind == health),
                "reason": reason[:1].upper() + reason[1:] if re.fullmatch(r"[A-Za-z]\w*", reason) else "Unknown",
                "message": message if kind in (health, "Ready") else "",
                "last_transition_time": since.get((kind, str(kind == health)), now),
                "observed_generation": resource.generation,
            }
        )
        for kind in ("Ready", "Reconciling", "Stalled")
    )
