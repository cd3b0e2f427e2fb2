"""Values back to YAML, changing as few lines of the user's text as possible.

An edit is spliced into the original lines and then read back. If it does not read as intended, say because it
touched an anchor that something else shares, the document is written afresh from its values.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import yaml

from jobledger.core.manifest.limits import Tally
from jobledger_postrender.stream.reader import Block, Entry, Unreadable, load, resolve

Lines = list[str]


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_string(dumper: Any, value: str) -> Any:
    """PyYAML quotes what YAML 1.1 would misread; this adds what Kubernetes would."""
    style = None
    if not value.replace("\n", "").replace("\t", "").isprintable() or not isinstance(resolve(value), str):
        style = '"'
    elif "\n" in value:
        style = '"' if value.endswith("\n\n") or value[0] in " \t\n" else "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)


_Dumper.add_representer(str, _represent_string)


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def rewrite(source: str, block: Block | None, old: Any, new: Any) -> str:
    """`source`, which reads as `old`, edited to read as `new`."""
    lines = source.split("\n")[:-1]
    if block:
        start = _first_line(block)
        try:
            spliced = "\n".join([*lines[:start], *_splice(lines, block, len(lines), old, new), ""])
            if load(spliced, Tally())[0] == new:
                return spliced
        except (Unreadable, LookupError):
            pass
    # Helm learns a document's file from the comment at its head.
    head = re.match(r"(?:---(?=\s)[ \t]*)?(?:[ \t]*(?:#.*)?\n)*", source)
    return (head[0].rstrip() + "\n" if head and head[0] else "") + dump(new)


def _splice(lines: Lines, block: Block, end: int, old: Any, new: Any) -> Lines:
    """The new text of a collection that runs from its first entry to line `end`."""
    column, entries = block
    starts = [*(line for _, line, _ in entries), end]
    edited: Lines = []
    for index, key in _pairs(entries, old, new):
        if index is None:
            edited += _written(key, new[key], column)
            continue
        (old_key, line, inner), stop = entries[index], starts[index + 1]
        text = lines[line:stop]
        if old_key != "<<" and (before := old[old_key]) != (after := new[key]):
            if inner and after and type(before) is type(after):
                text = lines[line : _first_line(inner)] + _splice(lines, inner, stop, before, after)
            else:
                text = _written(key, after, column) + _trailing_comments(text, column)
        edited += [" " * column + text[0][column:], *text[1:]]
    # The first entry may share its line with the dash of an enclosing sequence.
    edited[0] = lines[starts[0]][:column] + edited[0][column:]
    return edited


def _first_line(block: Block) -> int:
    _, ((_, line, _), *_) = block
    return line


def _pairs(entries: list[Entry], old: Any, new: Any) -> Iterator[tuple[int | None, Any]]:
    """For each entry to write: which of `entries` it comes from, if any, and its key in `new`."""
    if isinstance(new, dict):
        written = {key: index for index, (key, _, _) in enumerate(entries)}
        for index, (key, _, _) in enumerate(entries):
            if key == "<<" or (key in new and written[key] == index):
                yield index, key
        for key, value in new.items():
            if key not in written and (key not in old or old[key] != value):
                yield None, key
    else:
        # Items are matched by name where they have one, as containers and volumes do.
        named = {item["name"]: i for i, item in enumerate(old) if isinstance(item, dict) and _name(item)}
        for position, item in enumerate(new):
            yield position if len(old) == len(new) else named.get(_name(item)), position


def _name(item: Any) -> str | None:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else None


def _written(key: str | int, value: Any, column: int) -> Lines:
    lines = dump([value] if isinstance(key, int) else {key: value}).split("\n")[:-1]
    return [" " * column + line if line else line for line in lines]


def _trailing_comments(text: Lines, column: int) -> Lines:
    """The blank lines and comments after an entry, which belong to what follows it."""
    last = takewhile(lambda line: not line or line[: column + 1].lstrip().startswith("#"), reversed(text[1:]))
    return list(last)[::-1]
