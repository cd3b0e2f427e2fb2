"""Draws a terminal transcript as an SVG: `python ci/picture.py TRANSCRIPT >OUT.svg`."""

import re
import sys
from html import escape
from pathlib import Path

_COLUMNS = 136
_CELL, _LINE, _MARGIN = 7.8, 18, 16
_COLOURS = {"31": "#ff7b72", "32": "#7ee787", "33": "#e3b341", "36": "#79c0ff"}
_COLOURED = re.compile(r"\x1b\[(3\d)m(.*?)\x1b\[0m")


def _markup(line: str) -> str:
    if line.startswith("$ "):
        return f'<tspan fill="#ffffff" font-weight="bold">{escape(line)}</tspan>'
    return _COLOURED.sub(lambda match: f'<tspan fill="{_COLOURS[match[1]]}">{match[2]}</tspan>', escape(line))


def _wrapped(line: str) -> list[str]:
    """As a terminal wraps it. A line with colour stays whole, so that no escape sequence is cut."""
    if not line or _COLOURED.search(line):
        return [line]
    return [line[start : start + _COLUMNS] for start in range(0, len(line), _COLUMNS)]


def picture(transcript: str) -> str:
    lines = [row for line in transcript.strip().expandtabs(4).splitlines() for row in _wrapped(line.rstrip())]
    columns = max(len(_COLOURED.sub(r"\2", line)) for line in lines)
    width, height = round(columns * _CELL) + 2 * _MARGIN, len(lines) * _LINE + 2 * _MARGIN
    rows = (
        f'<text x="{_MARGIN}" y="{_MARGIN + index * _LINE - 5}" xml:space="preserve">{_markup(line)}</text>\n'
        for index, line in enumerate(lines, 1)
        if line
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"\n'
        '     font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="13" fill="#c9d1d9">\n'
        f'<rect width="100%" height="100%" rx="6" fill="#0d1117"/>\n{"".join(rows)}</svg>\n'
    )


if __name__ == "__main__":
    sys.stdout.write(picture(Path(sys.argv[1]).read_text()))
