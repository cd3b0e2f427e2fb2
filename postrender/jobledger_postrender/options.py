"""The options, each defined once for its three spellings: annotation, rules entry and flag."""

import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from jobledger.core import keys
from jobledger_postrender.errors import suggestion
from jobledger_postrender.model.manifest import Manifest

# In the order in which a bare name is tried.
AWAITED_KINDS = ("ManagedJob", "AnsibleJob", "Job", "StatefulSet", "Deployment", "Service")
GATED_KINDS = ("Deployment", "StatefulSet", "DaemonSet")

Naming = Literal["hash", "generate", "keep"]
Choices = Mapping[str, Any]
"""Parsed values by option name, for only those options that were given."""


class Options(NamedTuple):
    """What holds for one object."""

    skip: bool = False
    naming: Naming | None = None
    stem: str = ""
    container_name: Literal["job", "stem", "keep"] = "job"
    main_container: str = ""
    inputs: Literal["configmaps", "all", "none"] = "configmaps"
    keep_ttl: bool = False
    rerun: str = ""
    sidecars: tuple[str, ...] = ()
    record: bool = False
    log_tail: bool = True
    ignore_references: tuple[str, ...] = ()
    managed: bool = False
    unhook: bool = False
    after: tuple[tuple[str, str], ...] = ()
    """Each a kind, or nothing, and a name."""
    policies: Choices = MappingProxyType({})
    """The fields to set in a ManagedJob's spec."""

    @classmethod
    def of(cls, choices: Choices) -> "Options":
        own = {name.replace("-", "_"): value for name, value in choices.items() if not DEFINITIONS[name].field}
        policies = {
            field: choices[name] for name, option in DEFINITIONS.items() if name in choices and (field := option.field)
        }
        return cls(**own, policies=policies)


def switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"cannot be {word[:60]!r}; use true or false")
    return word in ("true", "yes", "on", "1")


def one_of(*words: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (word := str(value).strip()) not in words:
            raise ValueError(f"cannot be {word[:60]!r}; {suggestion(word, words)}")
        return word

    return parse


def policy(*words: str) -> Callable[[Any], str]:
    """One of a resource's words, which may be given in lower case like those of the other options."""
    lower = one_of(*map(str.lower, words))
    return lambda value: lower(str(value).lower()).capitalize()


def duration(value: Any) -> str:
    from jobledger.core.policy.durations import parse_duration

    parse_duration(spelling := str(value).strip())
    return spelling


def count(least: int, most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not re.fullmatch("[0-9]{1,10}", digits := str(value).strip()) or not least <= int(digits) <= most:
            raise ValueError(f"cannot be {digits[:60]!r}; use a whole number from {least} to {most}")
        return int(digits)

    return parse


def token(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError("is not a string; quote it")
    return str(value)


def object_name(value: Any) -> str:
    name = token(value)
    if not re.fullmatch(r"[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*", name):
        raise ValueError(f"cannot be {name[:60]!r}; use lower-case letters and digits, joined by - or .")
    return name


def names(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list) else token(value).replace(",", " ").split()
    return tuple(dict.fromkeys(map(token, items)))


def awaited(value: Any) -> tuple[tuple[str, str], ...]:
    kinds = {kind.lower(): kind for kind in AWAITED_KINDS}
    parts = (item.rpartition("/") for item in names(value))
    return tuple((kinds[one_of(*kinds)(kind.lower())] if kind else "", object_name(name)) for kind, _, name in parts)


def events(value: Any) -> list[str]:
    return [one_of("create", "update")(event) for event in names(value) or ("",)]


def schedule(value: Any) -> str:
    from jobledger.core.policy.cron import parse_schedule

    parse_schedule(spelling := token(value).strip())
    return spelling


def zone(value: Any) -> str:
    from jobledger.core.policy.cron import parse_zone

    return parse_zone(token(value).strip()).key


def repeat(value: Any) -> dict[str, Any]:
    """A mapping, or the same as `period=1h,iterations=3`."""
    from jobledger.core.policy.durations import parse_duration

    parsers: dict[str, Callable[[Any], Any]] = {
        "period": duration,
        "iterations": count(1, 2**31 - 1),
        "interval": duration,
    }
    given = value if isinstance(value, dict) else dict(item.partition("=")[::2] for item in names(value))
    fields = {name: parsers[one_of(*parsers)(name)](entry) for name, entry in given.items()}
    if "period" not in fields or len(fields) > 2:
        raise ValueError("needs a period, and at most one of iterations and interval; write period=1h,iterations=3")
    if "interval" in fields and parse_duration(fields["interval"]) < parse_duration(fields["period"]):
        raise ValueError("has an interval shorter than its period; lengthen it")
    return fields


class Option(NamedTuple):
    parse: Callable[[Any], Any]
    help: str
    is_flag: bool = True
    jobs_only: bool = True
    field: str = ""
    """The field of a ManagedJob's spec that it sets, if it is a policy."""


DEFINITIONS = {
    "skip": Option(switch, "leave objects exactly as they are", jobs_only=False),
    "naming": Option(one_of("hash", "generate", "keep"), "hash (default for plain Jobs), generate or keep"),
    "stem": Option(object_name, "the name without its hash, and the name of the ledger", is_flag=False),
    "container-name": Option(one_of("job", "stem", "keep"), "the main container's: job (default), stem or keep"),
    "main-container": Option(object_name, "which container does the work", is_flag=False),
    "inputs": Option(one_of("configmaps", "all", "none"), "what is hashed: configmaps (default), all or none"),
    "keep-ttl": Option(switch, "keep ttlSecondsAfterFinished, so that a cleaned-up Job runs again"),
    "rerun": Option(token, "any token; a new one runs the Job again"),
    "sidecars": Option(names, "containers to turn into native sidecars", is_flag=False),
    "record": Option(switch, "record hooks in their ledgers with a sidecar; needs --image"),
    "log-tail": Option(switch, "keep the last log lines in the ledger (default)"),
    "ignore-references": Option(names, "Jobs that this object only seems to name", False, jobs_only=False),
    "managed": Option(switch, "have the operator run plain Jobs, as ManagedJobs"),
    "unhook": Option(switch, "make an install or upgrade hook a plain Job", is_flag=False),
    "on-change": Option(policy("Queue", "Replace", "Ignore"), "Queue (default), Replace or Ignore", field="onChange"),
    "on-revert": Option(policy("Skip", "Rerun"), "Skip (default) or Rerun", field="onRevert"),
    "start-deadline": Option(duration, "how long a managed Job's pod may stay unstarted", field="startDeadline"),
    "history-limit": Option(count(0, 100), "how many finished runs of a managed Job stay", field="historyLimit"),
    "after": Option(awaited, "what must be ready first", is_flag=False, jobs_only=False),
    "events": Option(events, "which of create and update run a managed Job", field="events"),
    "satisfied-by": Option(object_name, "a Service that stands in for a managed Job", field="satisfiedBy"),
    "schedule": Option(schedule, "run a managed Job on this cron schedule", field="schedule"),
    "time-zone": Option(zone, "the schedule's time zone", field="timeZone"),
    "repeat": Option(repeat, "repeat a managed Job: period=1h[,iterations=3|,interval=24h]", field="repeat"),
}

_WRITTEN_BY_US = (
    keys.HASH,
    keys.ORIGINAL_NAME,
    keys.PATCHED,
    keys.RENDERED,
    keys.HEARD,
    keys.GAVE_WAY,
    keys.EPOCH,
    keys.ORDINAL,
    keys.HELD,
    keys.SEALED,
    keys.STOPPED,
    keys.APPLIED,
    keys.LABELLED,
    keys.ATTACHED,
    keys.CANCEL_ON_DELETE,
    keys.RUNNER,
    keys.REQUEST,
)


def parse_option(name: str, value: Any) -> Any:
    """Raises a ValueError whose text reads on from the option's name."""
    if name not in DEFINITIONS:
        raise ValueError(f"is not an option; {suggestion(name, DEFINITIONS)}")
    return DEFINITIONS[name].parse(value)


def annotated(manifest: Manifest) -> Choices:
    # Beside a hash on another kind, as on a run's snapshot, the stem is a stamp and no option.
    is_stamped = keys.HASH in manifest.annotations and not manifest.holds_a_job
    ours = (*_WRITTEN_BY_US, keys.STEM) if is_stamped else _WRITTEN_BY_US
    choices = {}
    for key, value in manifest.annotations.items():
        if key.startswith(keys.PREFIX) and key not in ours and value is not None:
            name = key.removeprefix(keys.PREFIX)
            try:
                choices[name] = parse_option(name, value)
                if DEFINITIONS[name].jobs_only and not manifest.holds_a_job:
                    raise ValueError("applies only to Jobs and CronJobs; move it there")
            except ValueError as error:
                raise manifest.error(("metadata", "annotations", key), str(error)) from None
    return choices
