"""Cron schedules exactly as Kubernetes reads them, which is robfig/cron's grammar.

Python's cron libraries each differ from it: in what they accept, in how the two day fields combine, and at
changes of daylight-saving time. Here, as there, a time that is skipped never fires and a repeated one fires twice.
Where clocks change at midnight or by half an hour, robfig/cron loses its place for a day. That is not copied.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from jobledger.core.policy.durations import parse_duration

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_YEARS_SEARCHED = 5
# zoneinfo takes a name for a module's path, and imports it.
_ZONE = r"[A-Za-z][\w+-]{0,30}(?:/[A-Za-z][\w+-]{0,30}){0,3}"

# As much of the grammar as the CRD can check: a macro, or five fields.
SHAPE = rf"^({'|'.join(_MACROS)}|@every \S+|\s*([0-9*?,/+-]+\s+){{3}}[\w*?,/+-]+\s+[\w*?,/+-]+\s*)$"


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    words: str = ""


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
)


class _Values(NamedTuple):
    numbers: frozenset[int]
    is_any: bool


@dataclass(frozen=True)
class Every:
    period: timedelta

    def next_after(self, now: datetime, zone: tzinfo, since: datetime) -> datetime | None:
        """`since` is when it last fired, or else when it was created."""
        return since + self.period * (max((now - since) // self.period, 0) + 1)


@dataclass(frozen=True)
class Calendar:
    minutes: _Values
    hours: _Values
    days: _Values
    months: _Values
    weekdays: _Values

    def next_after(self, now: datetime, zone: tzinfo, since: datetime) -> datetime | None:
        day = now.astimezone(zone).date()
        last_year = day.year + _YEARS_SEARCHED
        while day.year <= last_year:
            if self._fires_on(day) and (later := [at for at in self._times_on(day, zone) if at > now]):
                return min(later)
            day += timedelta(days=1)
        return None

    def _fires_on(self, day: date) -> bool:
        by_date, by_weekday = day.day in self.days.numbers, day.isoweekday() % 7 in self.weekdays.numbers
        either_is_any = self.days.is_any or self.weekdays.is_any
        return day.month in self.months.numbers and (by_date and by_weekday if either_is_any else by_date or by_weekday)

    def _times_on(self, day: date, zone: tzinfo) -> list[datetime]:
        clock = (time(h, m, fold=fold) for h in self.hours.numbers for m in self.minutes.numbers for fold in (0, 1))
        moments = ((each, datetime.combine(day, each, zone).astimezone(UTC)) for each in clock)
        return [moment for each, moment in moments if moment.astimezone(zone).time() == each]


def parse_schedule(spelling: str) -> Every | Calendar:
    """Raises a ValueError whose text reads on from the field's name."""
    if "TZ" in spelling:
        raise ValueError("cannot name a zone; use timeZone")
    if spelling.startswith("@every "):
        seconds = parse_duration(spelling.removeprefix("@every ")) // timedelta(seconds=1)
        return Every(timedelta(seconds=max(seconds, 1)))
    if spelling.startswith("@") and spelling not in _MACROS:
        raise ValueError(f"cannot be {spelling[:40]!r}; use one of {', '.join(_MACROS)} or @every DURATION")
    parts = _MACROS.get(spelling, spelling).split()
    if len(parts) != len(_FIELDS):
        remedy = "remove the seconds" if len(parts) == 6 else "give minute, hour, day, month and weekday"
        raise ValueError(f"has {len(parts)} fields, expected 5; {remedy}")
    calendar = Calendar(*map(_values, parts, _FIELDS))
    # What passes here must pass the CRD, whose \s is narrower than Python's.
    if "\v" in spelling or not re.fullmatch(SHAPE, spelling, re.ASCII):
        raise ValueError(f"cannot be {spelling[:40]!r}; remove the stray characters")
    return calendar


def parse_zone(name: str) -> ZoneInfo:
    try:
        if re.fullmatch(_ZONE, name) and name.lower() not in ("local", "localtime"):
            return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        pass
    raise ValueError(f"cannot be {name[:60]!r}; use an IANA name such as Europe/Paris")


def _values(spelling: str, field: _Field) -> _Values:
    numbers: set[int] = set()
    is_any = False
    for item in filter(None, spelling.split(",")):
        span, slash, stride = item.partition("/")
        first, dash, last = span.partition("-")
        step = _number(stride, field._replace(name=f"{field.name}'s step", low=1, high=10**9, words="")) if slash else 1
        if first in ("*", "?"):
            low, high = field.low, field.high
            is_any |= step == 1
        else:
            low = _number(first, field)
            high = _number(last, field) if dash else field.high if slash else low
        if low > high:
            raise ValueError(f"has the {field.name} range {span}, which runs backwards; split it in two")
        numbers.update(range(low, high + 1, step))
    return _Values(frozenset(numbers), is_any)


def _number(spelling: str, field: _Field) -> int:
    if (word := spelling.lower()) in (words := field.words.split()):
        return field.low + words.index(word)
    digits = spelling.removeprefix("+")
    if digits.isascii() and digits.isdigit() and len(digits) < 19 and field.low <= int(digits) <= field.high:
        return int(digits)
    raise ValueError(f"has {spelling[:20]!r} for the {field.name}; use a number from {field.low} to {field.high}")
