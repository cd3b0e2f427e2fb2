"""A status, as a resource holds it and as the CLI gives it for any Job. Docstrings go into the CRDs."""

from typing import Any, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field

from jobledger.core.ansible.plays import PlayStatus
from jobledger.core.ansible.progress import AwxStatus, RunnerEnvironment
from jobledger.core.cluster import readiness
from jobledger.core.ledger import Run, State
from jobledger.core.models import Model


class DependencyStatus(Model):
    kind: str
    """The dependency's kind."""
    name: str
    """The dependency's name."""
    state: readiness.Condition
    """How it stands."""
    ready: bool
    """Whether it is ready at its current version."""
    missing: bool
    """Whether it does not exist."""
    message: str | None = None
    """What keeps it from being ready."""


class ReconcileStatus(Model):
    model_config = ConfigDict(alias_generator=None)

    completed_iterations: int
    """How many runs of this version have succeeded."""
    total_iterations: int | None = None
    """How many must. Absent if it repeats for ever."""
    msg: str
    """The same in words."""


class K8sJob(Model):
    created: bool = True
    """Whether the Job was created."""
    namespaced_name: str
    """The Job's namespace and name."""
    uid: str = ""
    """The Job's UID."""
    message: str = ""
    """Whether it is running or has ended, and where to look."""
    env: RunnerEnvironment | None = None
    """For an AnsibleJob, what its runner was given."""

    @classmethod
    def of(cls, run: Run, namespace: str) -> Self:
        if run.finished_at:
            says_it = run.message.startswith(run.state) or not run.state.is_over
            how = run.message if says_it else f"{run.state}, {run.message}"
            message = f"Job {run.job} has ended: {how}; see: jobledger status -n {namespace}"
        elif run.state is State.RUNNING:
            retries = run.message.removeprefix("running")
            message = f"Job {run.job} is already running{retries}; see: kubectl logs -n {namespace} -f job/{run.job}"
        else:
            message = f"Job {run.job} was created: {run.message}; see: kubectl describe -n {namespace} job/{run.job}"
        return cls(namespaced_name=f"{namespace}/{run.job}", uid=run.uid, message=message)


class OvertakenRun(Model):
    hash: str
    """Its version."""
    job: str
    """Its Job's name."""
    state: State
    """Where it stands."""
    message: str = ""
    """The cause of the state, in one line."""


class Condition(Model):
    type: Literal["Ready", "Reconciling", "Stalled"]
    """Ready: done. Reconciling: on its way. Stalled: it needs a person."""
    status: Literal["True", "False"]
    """Whether the condition holds."""
    reason: str
    """The cause, in one word."""
    message: str = ""
    """The cause, in one line."""
    last_transition_time: AwareDatetime
    """When the status last changed."""
    observed_generation: int = 0
    """The generation that the condition describes."""


class Status(AwxStatus, PlayStatus):
    observed_generation: int = -1
    """The generation that this status describes."""
    state: State | None = None
    """Where the current version stands."""
    ready: bool | None = None
    """Whether the current version has completed or was skipped. For endless work, whether its last run to end did."""
    up_to_date: bool | None = None
    """Whether the version that this generation asks for has been launched, scheduled or decided, and there is no
    overtaken run."""
    defined: bool | None = None
    """Whether a Job, a CronJob or a Service has been put to the work, for this version or an older one."""
    skipped: bool | None = None
    """Whether the current version was deliberately not run."""
    create_event_succeeded: bool | None = None
    """Whether any version has succeeded since the resource was installed."""
    hash: str | None = None
    """The current version."""
    reason: str | None = None
    """The cause of the state, in one word."""
    message: str | None = None
    """The cause of the state, in one line."""
    exit_code: int | None = None
    """The exit code of the container that decided the outcome."""
    k8s_job: K8sJob | None = Field(default=None, validation_alias="k8sJob", serialization_alias="k8sJob")
    """The Job of the current version, once it exists."""
    overtaken_run: OvertakenRun | None = None
    """The run of another version, if this one was skipped while that ran, and it is unfinished or has failed."""
    running_count: int | None = None
    """How many pods are running, over all unfinished Jobs."""
    error_count: int | None = None
    """How many attempts have failed."""
    transitioning_messages: tuple[str, ...] | None = None
    """What is under way or in the way, including failures while attempts remain."""
    error_messages: tuple[str, ...] | None = None
    """Why the run came to nothing."""
    expression_errors: tuple[str, ...] | None = None
    """References that do not resolve, such as a Secret's missing key."""
    dependencies: tuple[DependencyStatus, ...] | None = None
    """What the run waits for, or waited for."""
    link_override: str | None = None
    """The Service that stands in for the run."""
    creation_time: AwareDatetime | None = None
    """When the current version was enqueued."""
    last_run: AwareDatetime | None = None
    """When the latest run's first pod started."""
    completion_time: AwareDatetime | None = None
    """When the current version completed."""
    schedule: str | None = None
    """The schedule in force."""
    next_run: AwareDatetime | None = None
    """When the next run is due. Absent while the schedule is suspended."""
    reconcile_status: ReconcileStatus | None = None
    """The count of a repeated run."""
    completed_versions: tuple[str, ...] | None = None
    """The latest versions to have completed. A ledger that is lost is rebuilt from these."""
    last_known: dict[str, Any] | None = None
    """While nothing can be decided, the gist of the status before. It is no outcome, and serves only that rebuild."""
    conditions: tuple[Condition, ...] = ()
    """Ready, Reconciling and Stalled, as Helm 4 and Flux read them."""
