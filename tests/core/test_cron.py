"""Schedules and durations as Go reads them. The firings agree with robfig/cron 3.0.1, which Kubernetes uses."""

import re
from datetime import datetime, timedelta

import pytest

from jobledger.core.policy.cron import SHAPE, parse_schedule, parse_zone
from jobledger.core.policy.durations import parse_duration
from jobledger.core.resources.spec import Repeat
from tests.render.support import table

TUESDAY = "2030-01-01T00:00Z"
FIRINGS = {
    # Name: (schedule, zone, now, the next firing)
    "strictly after now": ("0 0 * * *", "UTC", TUESDAY, "2030-01-02T00:00Z"),
    "either day field": ("0 0 15 * 1", "UTC", TUESDAY, "2030-01-07T00:00Z"),
    "a stepped star is no star": ("0 0 */2 * 1", "UTC", TUESDAY, "2030-01-03T00:00Z"),
    "unless its step is one": ("0 0 */1 * 1", "UTC", TUESDAY, "2030-01-07T00:00Z"),
    "a star in a list is one": ("0 0 2,* * 1", "UTC", TUESDAY, "2030-01-07T00:00Z"),
    "a full range is none": ("0 0 1-31 * 1", "UTC", TUESDAY, "2030-01-02T00:00Z"),
    "a question mark": ("0 0 ? * 5", "UTC", TUESDAY, "2030-01-04T00:00Z"),
    "names in any case": ("0 0 * Feb-MAR sun", "UTC", TUESDAY, "2030-02-03T00:00Z"),
    "a number with a step runs to the end": ("0/25 * * * *", "UTC", "2030-01-01T00:30Z", "2030-01-01T00:50Z"),
    "a range of one with a step does not": ("5-5/2 * * * *", "UTC", "2030-01-01T00:05Z", "2030-01-01T01:05Z"),
    "odd spellings": (" +3,,07\t*-5 * * * ", "UTC", TUESDAY, "2030-01-01T00:03Z"),
    "a leap day": ("0 0 29 2 *", "UTC", TUESDAY, "2032-02-29T00:00Z"),
    "30 February": ("0 0 30 2 *", "UTC", TUESDAY, None),
    "hourly": ("@hourly", "Asia/Kolkata", TUESDAY, "2030-01-01T00:30Z"),
    "daily": ("@daily", "Asia/Tokyo", TUESDAY, "2030-01-01T15:00Z"),
    "weekly": ("@weekly", "UTC", TUESDAY, "2030-01-06T00:00Z"),
    "monthly": ("@monthly", "UTC", TUESDAY, "2030-02-01T00:00Z"),
    "yearly": ("@yearly", "UTC", TUESDAY, "2031-01-01T00:00Z"),
    "every": ("@every 1h30m", "UTC", TUESDAY, "2030-01-01T01:30Z"),
    "every, in whole seconds": ("@every 2.9s", "UTC", TUESDAY, "2030-01-01T00:00:02Z"),
    "every, at least one": ("@every 500ms", "UTC", TUESDAY, "2030-01-01T00:00:01Z"),
    "a skipped time never fires": ("30 2 * * *", "Europe/Paris", "2030-03-30T12:00Z", "2030-04-01T00:30Z"),
    "a repeated time fires once": ("30 2 * * *", "Europe/Paris", "2030-10-26T12:00Z", "2030-10-27T00:30Z"),
    "and again": ("30 2 * * *", "Europe/Paris", "2030-10-27T00:30Z", "2030-10-27T01:30Z"),
}


@table(("schedule", "zone", "now", "expected"), FIRINGS)
def test_the_next_firing(schedule, zone, now, expected):
    now = datetime.fromisoformat(now)
    assert parse_schedule(schedule).next_after(now, parse_zone(zone), now) == (
        expected and datetime.fromisoformat(expected)
    )
    assert re.search(SHAPE, schedule), "the CRD would refuse it"


def test_every_keeps_its_beat_and_is_never_in_the_past():
    since = datetime.fromisoformat(TUESDAY)
    found = parse_schedule("@every 1h").next_after(since + timedelta(minutes=150), parse_zone("UTC"), since)
    assert found == since + timedelta(hours=3)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("", "has 0 fields"),
        ("0 0 0 * * *", "remove the seconds"),
        ("0 0 * * 7", "from 0 to 6"),
        ("0 0 0 * *", "from 1 to 31"),
        ("0 0 L * *", "has 'L'"),
        ("0 0 * * 1#2", "has '1#2'"),
        ("0 0 * * FRI-MON", "runs backwards"),
        ("*/0 * * * *", "minute's step"),
        ("1-2-3 * * * *", "has '2-3'"),
        ("@reboot", "use one of @yearly"),
        ("@every 1d", "cannot be '1d'"),
        ("CRON_TZ=UTC 0 0 * * *", "use timeZone"),
        # robfig/cron lets these through.
        ("@every 0s", "longer than zero"),
        ("*-x * * * *", "stray characters"),
        ("0\N{NO-BREAK SPACE}0 * * *", "stray characters"),
        ("0\v0 * * *", "stray characters"),
    ],
)
def test_refused_schedules(schedule, message):
    with pytest.raises(ValueError, match=message):
        parse_schedule(schedule)


@pytest.mark.parametrize(
    "zone", ["", "Local", "Europe", "Mars/Olympus", "../UTC", "__init__/a", pytest.param("a/" * 999 + "a", id="deep")]
)
def test_refused_zones(zone):
    with pytest.raises(ValueError, match="use an IANA name"):
        parse_zone(zone)


@table(
    ("period", "interval", "total"),
    {
        "rounded down": ("30s", "2m40s", 5),
        "equal": ("1h", "60m", 1),
        "whole days do not vanish": ("1h", "24h", 24),
        "ms is not minutes": ("500ms", "1s", 2),
        "fractions": ("30m", "1.5h", 3),
        "fractions that floats cannot hold": ("0.1s", "0.3s", 3),
        "microseconds": ("250us", "1000µs", 4),
    },
)
def test_an_interval_as_iterations(period, interval, total):
    assert Repeat(period=period, interval=interval).total == total


@pytest.mark.parametrize("spelling", ["", "30", "1d", "1w", "-1h", "0s", "1 h", "1h\n", "999999999h"])
def test_refused_durations(spelling):
    with pytest.raises(ValueError, match="cannot be"):
        parse_duration(spelling)
