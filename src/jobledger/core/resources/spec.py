"""What a resource asks of the engine. The chart's CRDs are generated from these models, docstrings included."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from jobledger.core.fields import NAME, Duration, Name, checked_by, rules
from jobledger.core.models import Model
from jobledger.core.policy import cron, durations
from jobledger.core.policy.options import MOST_HISTORY, MOST_ITERATIONS, Event, OnChange, OnRevert

HASH = r"^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$"
Hash = Annotated[str, Field(pattern=HASH, max_length=63)]
_CRON_SHAPE = rules(
    (f"self.matches(r'{cron.SHAPE}')", "must be five cron fields, @daily or the like, or @every DURATION")
)
Schedule = Annotated[str, Field(max_length=1024, json_schema_extra=_CRON_SHAPE), checked_by(cron.parse_schedule)]


class Dependency(Model):
    kind: Literal["ManagedJob", "AnsibleJob", "Job", "Deployment", "StatefulSet", "Service"]
    """The kind of an object in the same namespace."""
    name: Name
    """Its name."""
    hash: Hash | None = None
    """For a ManagedJob, the version to wait for. The post-renderer sets it, so that the previous version does not
    count in the moment before a deployer has updated both."""


class Repeat(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            ("!(has(self.iterations) && has(self.interval))", "give iterations or interval, not both"),
            (
                "!has(self.interval) || duration(self.interval) >= duration(self.period)",
                "interval is shorter than period",
            ),
        )
    )

    period: Duration
    """The pause from the end of one run to the start of the next. Alone, it repeats for ever."""
    iterations: Annotated[int, Field(ge=1, le=MOST_ITERATIONS)] | None = None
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


RECURRENCE = (
    ("!(has(self.schedule) && has(self.repeat))", "give schedule or repeat, not both"),
    ("has(self.schedule) || !has(self.timeZone)", "timeZone needs a schedule"),
    ("has(self.schedule) || !has(self.suspend)", "suspend needs a schedule"),
)


class Policies(Model):
    """When the work runs. Both kinds of resource have these fields."""

    model_config = ConfigDict(json_schema_extra=rules(*RECURRENCE))

    hash: Hash | None = None
    """The version to run. While it is set, only changing it is a change. By default it is computed from what is
    to be run."""
    rerun: Annotated[str, Field(max_length=256)] | None = None
    """Any token. One that has not been seen before forces another run."""
    on_change: OnChange = "Queue"
    """What a new version does. Queue lets the running Job finish and then runs the newest. Replace stops the
    running Job first. Ignore launches nothing once a Job has been launched."""
    on_revert: OnRevert = "Skip"
    """What going back does, to a version that has completed. Any other version runs."""
    after: tuple[Dependency, ...] = Field(default=(), max_length=100)
    """What must be ready before a run starts."""
    events: tuple[Event, ...] | None = Field(default=None, min_length=1, max_length=2)
    """Which events run it: create, which lasts until the first success, and update. By default both. Containers
    find theirs in JOBLEDGER_EVENT."""
    satisfied_by: Annotated[str, Field(pattern=NAME, max_length=63)] | None = None
    """A Service whose readiness stands in for the run. No Job is created."""
    schedule: Schedule | None = None
    """A cron schedule, as in a CronJob. An owned CronJob starts the runs."""
    time_zone: Annotated[str, Field(max_length=64), checked_by(cron.parse_zone)] | None = None
    """The schedule's IANA time zone. By default UTC."""
    suspend: bool | None = None
    """Whether the schedule is paused. If unset, the CronJob may be suspended by hand."""
    repeat: Repeat | None = None
    """Run each version several times, or for ever."""
    start_deadline: Duration | None = None
    """How long a pod may stay unstarted before the run fails, such as 10m. By default there is no limit."""
    history_limit: int = Field(3, ge=0, le=MOST_HISTORY)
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


class Spec(Policies):
    job_template: JobTemplate
    """The Job to run, as in a CronJob."""
    ansible_callback: bool | None = None
    """Whether the playbooks that the Job runs report each host and task to the status."""
