"""Durations as Go spells them: `24h`, `1h30m`, `1.5h`, `500ms`."""

import re
from datetime import timedelta

# Also the pattern in the CRD. Its bounds keep every match within what Go and `timedelta` can hold.
PATTERN = r"^(([0-9]{1,9}(\.[0-9]{0,9})?|\.[0-9]{1,9})(ns|us|µs|ms|s|m|h)){1,6}$"
LONGEST = timedelta(days=100 * 365)


def parse_duration(spelling: str) -> timedelta:
    """Raises a ValueError whose text reads on from the field's name."""
    import durationpy

    if not re.fullmatch(PATTERN, spelling):
        raise ValueError(f"cannot be {spelling[:40]!r}; write a duration such as 90s, 1h30m or 24h")
    try:
        duration: timedelta = durationpy.from_str(spelling)
    except (ValueError, OverflowError):
        duration = timedelta.max
    if not timedelta(0) < duration <= LONGEST:
        raise ValueError(f"cannot be {spelling!r}; make it longer than zero and at most 100 years")
    return duration
