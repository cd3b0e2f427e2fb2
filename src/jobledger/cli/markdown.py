"""A plan as the comment of a pull request. Whatever a user wrote stands in code, where it is only text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from jobledger.core.deploys.changes import Planned
from jobledger.core.errors import printable

# GitHub takes 65,536 characters, and a pipeline may add some of its own.
MOST_BYTES = 60_000
_FOR_THE_REST = 1000
_LONGEST_CELL = 400
_ONLY_WORDS = re.compile(r"[A-Za-z0-9 ,;-]*")


def comment(planned: Sequence[Planned], caveat: str = "") -> str:
    """If not all fits, failures are kept first, and Jobs that are skipped last."""
    if not planned:
        return "**jobledger plan:** these manifests hold no Job."
    ranked = sorted(planned, key=lambda each: (not _fails(each), each.forecast.action == "skip"))
    counts = Counter(_action(each) for each in ranked)
    title = f"**jobledger plan:** {', '.join(f'{count} {action}' for action, count in counts.items())}"
    with_namespace = len({each.namespace for each in planned}) > 1
    rows = _fitting((_row(each, with_namespace) for each in ranked), MOST_BYTES // 2)
    table = "\n".join(["| Job | Kind | Action | Why |", "|---|---|---|---|", *rows])
    changed = [each for each in ranked if each.causes or each.diffs]
    room = MOST_BYTES - _FOR_THE_REST - len(table.encode())
    details = _fitting((_details(each, with_namespace) for each in changed), room)
    cut = f"Left out for length: {len(ranked) - len(rows)} rows, and the changes in {len(changed) - len(details)} Jobs."
    is_cut = len(rows) < len(ranked) or len(details) < len(changed)
    return "\n\n".join(filter(None, [title, table, *details, f"{cut} `-o table` has them all." * is_cut, caveat]))


def _fails(planned: Planned) -> bool:
    return planned.forecast.action == "fail" or planned.forecast.stays_failed


def _action(planned: Planned) -> str:
    return "skip (stays failed)" if planned.forecast.stays_failed else planned.forecast.action


def _fitting(parts: Iterable[str], room: int) -> list[str]:
    kept = []
    for part in parts:
        if (size := len(part.encode()) + 2) <= room:
            kept.append(part)
            room -= size
    return kept


def _row(planned: Planned, with_namespace: bool) -> str:
    why, action = planned.forecast.why, _action(planned)
    cells = (
        _name(planned, with_namespace),
        planned.kind + ", delegated" * bool(planned.delegated),
        f"**{action}**" if _fails(planned) else action,
        why if _ONLY_WORDS.fullmatch(why) else _code(why),
    )
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _details(planned: Planned, with_namespace: bool) -> str:
    parts = [f"#### What changes in {_name(planned, with_namespace)}"]
    parts += [_block("\n".join(planned.first_causes), "text")] if planned.causes else []
    parts += [f"Diff of {_code(each.source)}:\n\n{_block(each.text, 'diff')}" for each in planned.diffs]
    return "\n\n".join(parts)


def _name(planned: Planned, with_namespace: bool) -> str:
    return _code(f"{planned.namespace}/{planned.stem}" if with_namespace and planned.namespace else planned.stem)


def _code(text: str) -> str:
    line = printable(" ".join(text.split()))[:_LONGEST_CELL] or "-"
    ticks, gap = _ticks(line, 1), " " * ("`" in line)
    return f"{ticks}{gap}{line}{gap}{ticks}"


def _block(text: str, language: str) -> str:
    return f"{_ticks(text, 3)}{language}\n{printable(text)}\n{_ticks(text, 3)}"


def _ticks(text: str, least: int) -> str:
    """More than the text has in a row, so that it cannot close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
