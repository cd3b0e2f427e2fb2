"""What a playbook or an AWX job has reported, shown in the resource's status and labels."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import ValidationError

from jobledger.core import keys
from jobledger.core.ansible.plays import play_status
from jobledger.core.ansible.progress import ACTIVE, AnsibleJobResult, RunnerEnvironment
from jobledger.core.engine.actions import PatchResource, Step
from jobledger.core.engine.history.pod_reports import progress_of
from jobledger.core.engine.observed import Observed, Refusal
from jobledger.core.ledger import Ledger, Reason, Run, State
from jobledger.core.manifest.tree import text
from jobledger.core.models import updated
from jobledger.core.resources import Resource
from jobledger.core.resources.status import K8sJob, Status


def steps(observed: Observed) -> Iterator[Step]:
    """Label an AnsibleJob with its job's id, as its predecessor did. A label that the user wrote stays."""
    resource = observed.resource
    attached = observed.ledger.attached if resource and resource.meta.uid == observed.ledger.owner else ""
    if resource and attached and attached != resource.meta.annotations.get(keys.ATTACHED):
        # Or, once the ledger is lost, a rerun would report that old job again.
        yield PatchResource(resource, {"metadata": {"annotations": {keys.ATTACHED: attached}}})
        return
    if not resource or resource.tower_job_id not in ("", resource.meta.annotations.get(keys.LABELLED)):
        return
    progress = progress_of(_last_with_job(observed.ledger), observed) if resource.kind == "AnsibleJob" else None
    if progress and progress.job and (number := str(progress.job.id)) != resource.tower_job_id:
        metadata = {"labels": {keys.TOWER_JOB_ID: number}, "annotations": {keys.LABELLED: number}}
        yield PatchResource(resource, {"metadata": metadata})


def reported(status: Status, run: Run, observed: Observed) -> Status:
    """The status of `run`, with what its pods have said."""
    resource = observed.resource
    if resource is None or not resource.reports:
        return status
    if resource.kind == "AnsibleJob":
        return _with_result(status, run, resource, observed)
    play = observed.record.play(run) if observed.record else None
    found = play_status(play, resource.status, job_uid=run.uid, is_over=run.state.is_over)
    return updated(
        status,
        host_config_status=found.host_config_status,
        ansible_summary=found.ansible_summary,
        ansible_report=found.ansible_report,
    )


def troubled(status: Status, resource: Resource, trouble: Refusal) -> Status:
    """While nothing can be decided, hosts keep their entries, and an AnsibleJob says why in its own fields."""
    if resource.kind == "ManagedJob":
        return updated(status, host_config_status=resource.status.host_config_status)
    result = None if trouble.retryable else AnsibleJobResult(status="error", failed=True)
    return updated(status, ansible_job_result=result, error_message=trouble.message)


def _with_result(status: Status, run: Run, resource: Resource, observed: Observed) -> Status:
    # An edit that launches nothing must not take away the result that others wait for.
    if not run.uid and (run.state.is_over or run.reason == Reason.IGNORED):
        run = _last_with_job(observed.ledger) or run
    has_ended = run.state.is_over or run.is_stalled
    result = _result(run, resource, observed) if run.uid or run.is_stalled else None
    has_failed = has_ended and not run.state.is_success
    # The cluster curator of Open Cluster Management gives up only on this reason.
    conditions = [
        updated(each, reason="Failed") if (each.type, each.status) == ("Stalled", "True") else each
        for each in status.conditions
    ]
    return updated(
        status,
        ansible_job_result=result,
        is_finished=has_ended,
        error_message=run.message if has_failed else None,
        k8s_job=_k8s_job(status, run, resource, observed) if run.uid else None,
        conditions=tuple(conditions) if has_failed else status.conditions,
    )


def _result(run: Run, resource: Resource, observed: Observed) -> AnsibleJobResult:
    progress, before = progress_of(run, observed), resource.status
    shown = before.ansible_job_result if before.k8s_job and before.k8s_job.uid == run.uid else None
    result = (progress.result if progress else shown) or AnsibleJobResult(status="pending")
    if result.status not in ACTIVE or not (run.state.is_over or run.is_stalled):
        return result
    succeeded = run.state is State.COMPLETED
    return updated(result, status="successful" if succeeded else "error", failed=not succeeded)


def _k8s_job(status: Status, run: Run, resource: Resource, observed: Observed) -> K8sJob:
    before = resource.status.k8s_job
    job = status.k8s_job or K8sJob.of(run, observed.namespace)
    environment = before.env if before and before.uid == run.uid else None
    # The Job says what it was given, which an edit may have changed in the spec since.
    given = next((each.meta.annotations.get(keys.RUNNER) for each in observed.jobs if each.meta.uid == run.uid), None)
    with suppress(ValidationError):
        template = resource.spec and resource.spec.job_template.metadata
        found = RunnerEnvironment.model_validate_json(given or text(template, "annotations", keys.RUNNER))
        secret = f"{observed.namespace}/{found.secret_namespaced_name}"
        environment = environment or updated(found, secret_namespaced_name=secret)
    return updated(job, env=environment)


def _last_with_job(ledger: Ledger) -> Run | None:
    return next((run for run in reversed(ledger.runs) if run.uid and run.epoch == ledger.epoch), None)
