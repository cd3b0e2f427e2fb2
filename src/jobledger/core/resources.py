"""The ManagedJob resource. The chart's CRD is generated from these models, docstrings included."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, model_validator

from jobledger.core import cron, durations, keys, patch
from jobledger.core.excerpts import one_line
from jobledger.core.objects import Meta
from jobledger.core.status import Model, Status
from jobledger.core.tree import Tree, dig, dotted, mapping, text
from jobledger.core.versions import default_hash

KIND = "ManagedJob"

_OPTIONS = (keys.CONTAINER_NAME, keys.MAIN_CONTAINER, keys.LOG_TAIL)


def _checked_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(spelling: str) -> str:
        parse(spelling)
        return spelling

    return AfterValidator(check)


def _rules(*rules: tuple[str, str]) -> Tree:
    """Checks that the API server makes when the resource is applied."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}


_POSITIVE = _rules(("duration(self) > duration('0s')", "must be longer than zero"))
_NAME = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"

Duration = Annotated[
    str,
    Field(max_length=64, json_schema_extra={"pattern": durations.PATTERN} | _POSITIVE),
    _checked_by(durations.parse_duration),
]
Hash = Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$", max_length=63)]
_CRON_SHAPE = _rules(
    (f"self.matches(r'{cron.SHAPE}')", "must be five cron fields, @daily or the like, or @every DURATION")
)
Schedule = Annotated[str, Field(max_length=1024, json_schema_extra=_CRON_SHAPE), _checked_by(cron.parse_schedule)]
Event = Literal["create", "update"]


class Dependency(Model):
    kind: Literal["ManagedJob", "Job", "Deployment", "StatefulSet", "Service"]
    """The kind of an object in the same namespace."""
    name: str = Field(pattern=_NAME, max_length=253)
    """Its name."""
    hash: Hash | None = None
    """For a ManagedJob, the version to wait for. The post-renderer sets it, so that the previous version does not
    count in the moment before a deployer has updated both."""


class Repeat(Model):
    model_config = ConfigDict(
        json_schema_extra=_rules(
            ("!(has(self.iterations) && has(self.interval))", "give iterations or interval, not both"),
            (
                "!has(self.interval) || duration(self.interval) >= duration(self.period)",
                "interval is shorter than period",
            ),
        )
    )

    period: Duration
    """The pause from the end of one run to the start of the next. Alone, it repeats for ever."""
    iterations: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """How many runs must succeed. Failed runs do not count."""
    interval: Duration | None = None
    """Another way to give the iterations: interval divided by period, rounded down. It is no deadline."""

    @model_validator(mode="after")
    def _has_one_count(self) -> Self:
        if self.iterations and self.interval:
            raise ValueError("has both iterations and interval; keep one")
        if self.total == 0:
            raise ValueError("has an interval shorter than its period; lengthen it")
        return self

    @property
    def total(self) -> int | None:
        if self.interval:
            return durations.parse_duration(self.interval) // durations.parse_duration(self.period)
        return self.iterations


class JobTemplate(Model):
    metadata: dict[str, Any] | None = None
    """Labels, annotations and generateName for each run. Runs are named after the resource by default."""
    spec: dict[str, Any]
    """The spec of each run's Job."""


class Spec(Model):
    model_config = ConfigDict(
        json_schema_extra=_rules(
            ("!(has(self.schedule) && has(self.repeat))", "give schedule or repeat, not both"),
            ("has(self.schedule) || !has(self.timeZone)", "timeZone needs a schedule"),
            ("has(self.schedule) || !has(self.suspend)", "suspend needs a schedule"),
        )
    )

    job_template: JobTemplate
    """The Job to run, as in a CronJob."""
    hash: Hash | None = None
    """The version to run. While it is set, only changing it is a change. By default it is computed from the
    template."""
    rerun: Annotated[str, Field(max_length=256)] | None = None
    """Any token. One that has not been seen before forces another run."""
    on_change: Literal["Queue", "Replace", "Ignore"] = "Queue"
    """What a new version does. Queue lets the running Job finish and then runs the newest. Replace stops the
    running Job first. Ignore launches nothing once a Job has been launched."""
    on_revert: Literal["Skip", "Rerun"] = "Skip"
    """What going back does, to a version that completed or that came before one that did."""
    after: tuple[Dependency, ...] = Field(default=(), max_length=100)
    """What must be ready before a run starts."""
    events: tuple[Event, ...] | None = Field(default=None, min_length=1, max_length=2)
    """Which events run it: create, which lasts until the first success, and update. By default both. Containers
    find theirs in JOBLEDGER_EVENT."""
    satisfied_by: Annotated[str, Field(pattern=_NAME, max_length=63)] | None = None
    """A Service whose readiness stands in for the run. No Job is created."""
    schedule: Schedule | None = None
    """A cron schedule, as in a CronJob. An owned CronJob starts the runs."""
    time_zone: Annotated[str, Field(max_length=64), _checked_by(cron.parse_zone)] | None = None
    """The schedule's IANA time zone. By default UTC."""
    suspend: bool | None = None
    """Whether the schedule is paused. If unset, the CronJob may be suspended by hand."""
    repeat: Repeat | None = None
    """Run each version several times, or for ever."""
    start_deadline: Duration | None = None
    """How long a pod may stay unstarted before the run fails, such as 10m. By default there is no limit."""
    history_limit: int = Field(3, ge=0, le=100)
    """How many finished Jobs stay. The ledger remembers those that go."""

    @model_validator(mode="after")
    def _recurs_in_one_way(self) -> Self:
        if self.schedule and self.repeat:
            raise ValueError("has both schedule and repeat; keep one")
        return self

    @property
    def is_endless(self) -> bool:
        return bool(self.schedule or (self.repeat and self.repeat.total is None))

    @property
    def longest_start(self) -> timedelta | None:
        return durations.parse_duration(self.start_deadline) if self.start_deadline else None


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
            version = text(tree, "spec", "hash")
            return cls(
                meta=meta, generation=generation, spec=None, problem=one_line(problem), hash=version, status=status
            )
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
