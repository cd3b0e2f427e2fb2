"""Tables and times as kubectl prints them."""

from collections.abc import Sequence
from datetime import datetime

from jobledger.core.errors import printable


def table(lines: Sequence[Sequence[str]]) -> str:
    cells = [[printable(" ".join(cell.split())) or "-" for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def span(start: datetime | None, end: datetime) -> str:
    """A length of time in its largest unit that keeps it at 2 or more."""
    if start is None:
        return ""
    seconds = max(int((end - start).total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
