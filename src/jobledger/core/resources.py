"""The ManagedJob resource. The chart's CRD is generated from these models, docstrings included."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from jobledger.core import durations, keys, patch
from jobledger.core.excerpts import one_line
from jobledger.core.objects import Meta
from jobledger.core.runs import State
from jobledger.core.tree import Tree, dig, dotted, mapping
from jobledger.core.versions import default_hash

KIND = "ManagedJob"

_OPTIONS = (keys.CONTAINER_NAME, keys.MAIN_CONTAINER, keys.LOG_TAIL)


def _check_duration(spelling: str) -> str:
    durations.parse_duration(spelling)
    return spelling


Duration = Annotated[
    str, Field(max_length=64, json_schema_extra={"pattern": durations.PATTERN}), AfterValidator(_check_duration)
]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, use_attribute_docstrings=True
    )

    def as_json(self) -> Tree:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class JobTemplate(Model):
    metadata: dict[str, Any] | None = None
    """Labels, annotations and generateName for each run. Runs are named after the resource by default."""
    spec: dict[str, Any]
    """The spec of each run's Job."""


class Spec(Model):
    job_template: JobTemplate
    """The Job to run, as in a CronJob."""
    hash: Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$", max_length=63)] | None = None
    """The version to run. While it is set, only changing it is a change. By default it is computed from the
    template."""
    rerun: Annotated[str, Field(max_length=256)] | None = None
    """Any token. One that has not been seen before forces another run."""
    on_change: Literal["Queue", "Replace", "Ignore"] = "Queue"
    """What a new version does. Queue lets the running Job finish and then runs the newest. Replace stops the
    running Job first. Ignore launches nothing once a Job has been launched."""
    on_revert: Literal["Skip", "Rerun"] = "Skip"
    """What going back does, to a version that completed or that came before one that did."""
    start_deadline: Duration | None = None
    """How long a pod may stay unstarted before the run fails, such as 10m. By default there is no limit."""
    history_limit: int = Field(3, ge=0, le=100)
    """How many finished Jobs stay. The ledger remembers those that go."""

    @property
    def longest_start(self) -> timedelta | None:
        return durations.parse_duration(self.start_deadline) if self.start_deadline else None


class K8sJob(Model):
    created: bool = True
    """Whether the Job was created."""
    namespaced_name: str
    """The Job's namespace and name."""
    uid: str = ""
    """The Job's UID."""
    message: str = ""
    """Whether it is running or has ended, and where to look."""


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


class Status(Model):
    observed_generation: int = -1
    """The generation that this status describes."""
    state: State | None = None
    """Where the current version stands."""
    ready: bool | None = None
    """Whether the current version has completed or was skipped."""
    up_to_date: bool | None = None
    """Whether the current version has been launched or decided."""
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
    last_run: AwareDatetime | None = None
    """When the latest run's first pod started."""
    completion_time: AwareDatetime | None = None
    """When the current version completed."""
    conditions: tuple[Condition, ...] = ()
    """Ready, Reconciling and Stalled, as Helm 4 and Flux read them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ManagedJob:
    meta: Meta
    generation: int
    spec: Spec | None
    """None if it is invalid, and then `problem` says why."""
    problem: str = ""
    hash: str = ""
    status: Status

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        meta, generation = Meta.parse(tree), dig(tree, "metadata", "generation") or 0
        try:
            status = Status.model_validate(mapping(tree, "status"))
        except ValidationError:
            status = Status()
        try:
            spec = Spec.model_validate(_with_options(mapping(tree, "spec"), meta))
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{dotted(('spec', *first['loc']))} {first['msg'].removeprefix('Value error, ')}"
            return cls(meta=meta, generation=generation, spec=None, problem=one_line(problem), status=status)
        version = spec.hash or default_hash(spec.job_template.as_json())
        return cls(meta=meta, generation=generation, spec=spec, hash=version, status=status)

    @property
    def epoch(self) -> str:
        return self.meta.annotations.get(keys.EPOCH, "")


def _with_options(spec: Tree, meta: Meta) -> Tree:
    """The post-renderer's options that the operator knows too may stand on the resource, as they do on a Job."""
    options = {key: meta.annotations[key] for key in _OPTIONS if key in meta.annotations}
    where = ("jobTemplate", "metadata", "annotations")
    return patch.apply(spec, patch.merge(spec, where, options | mapping(spec, *where))) if options else spec
