"""A changed script as a diff: masked, bounded, and never of a Secret or of an environment variable."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import unified_diff
from typing import NamedTuple

from jobledger.core.errors import printable
from jobledger.core.identity import names
from jobledger.core.identity.inputs import entries, used_by, without_last_newline
from jobledger.core.manifest import sidecar
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.tree import Tree, mapping, sequence, text
from jobledger.core.text.redact import COLOUR, MASK, redact

MOST_DIFFS, MOST_LINES, LONGEST_LINE = 8, 60, 300
# Comparing takes time by the square of this.
_MOST_LINES_COMPARED = 5000
_OPTION = re.compile(r"(?s)([\w.-]{1,200}=).*")
_RENDERED_SUFFIX = re.compile(r"-h[0-9a-f]{10}(-m)?\b")


class Diff(NamedTuple):
    source: str
    text: str


class Side(NamedTuple):
    """One version of a Job, as far as it is known."""

    spec: Tree
    config_maps: Mapping[str, Tree]


def diffs(old: Side, new: Side) -> list[Diff]:
    changed = [each for each in (*_commands(old.spec, new.spec), *_files(old, new)) if each.old != each.new]
    found = [Diff(printable(each.source), _diff(each)) for each in changed[:MOST_DIFFS]]
    left = len(changed) - MOST_DIFFS
    return found + [Diff(f"{left} more", "(not shown)")] * (left > 0)


def config_map_names(spec: Tree) -> list[str]:
    """Those that a Job reads. A snapshot goes by its original."""
    used = (name for kind, name, _ in used_by(mapping(spec, *POD)) if kind == "ConfigMap")
    return list(dict.fromkeys(map(_original, used)))


def _original(name: str) -> str:
    return re.sub(names.SNAPSHOT_PREFIX, "", name)


class _Script(NamedTuple):
    source: str
    old: Sequence[str]
    new: Sequence[str]
    """The words of a command, or the whole of a file."""


def _commands(old: Tree, new: Tree) -> Iterator[_Script]:
    """Rendering renames the main container, so names pair them only where places cannot."""
    for field in ("initContainers", "containers"):
        before, after = (
            [each for each in sequence(spec, *POD, field) if text(each, "name") != sidecar.NAME] for spec in (old, new)
        )
        by_name = {_name(each): each for each in before}
        are_alike = len(before) == len(after) and set(by_name) != set(map(_name, after))
        for index, container in enumerate(after):
            if earlier := before[index] if are_alike else by_name.get(_name(container)):
                yield _Script(f"command of container {_name(container)}", _words(earlier), _words(container))


def _name(container: Tree) -> str:
    return _RENDERED_SUFFIX.sub("", text(container, "name"))


def _words(container: Tree) -> list[str]:
    """Less the hashes in the names of Jobs, which the render has put there."""
    return [_RENDERED_SUFFIX.sub("", str(word)) for field in ("command", "args") for word in sequence(container, field)]


def _files(old: Side, new: Side) -> Iterator[_Script]:
    for name, earlier in _pairs(old, new):
        before, after = (_texts(side.config_maps[each], new.spec, name) for side, each in ((old, earlier), (new, name)))
        variables = [*_picks(old.spec, earlier, as_files=False), *_picks(new.spec, name, as_files=False)]
        for key in sorted(before | after):
            if not _is_picked(key, variables):
                yield _Script(f"{key} in ConfigMap {name}", before.get(key, ()), after.get(key, ()))


def _pairs(old: Side, new: Side) -> list[tuple[str, str]]:
    """Each ConfigMap with its earlier self. A generator gives one a new name whenever its data changes."""
    before, after = config_map_names(old.spec), config_map_names(new.spec)
    gone, come = [each for each in before if each not in after], [each for each in after if each not in before]
    renamed = {come[0]: gone[0]} if len(gone) == len(come) == 1 else {}
    pairs = ((name, renamed.get(name, name)) for name in after)
    return [(name, earlier) for name, earlier in pairs if name in new.config_maps and earlier in old.config_maps]


def _texts(config_map: Tree, spec: Tree, name: str) -> dict[str, Sequence[str]]:
    mounted = _picks(spec, name, as_files=True)
    found = {str(key): entry for (field, key), entry in entries(config_map) if field == "data"}
    plain = {key: _RENDERED_SUFFIX.sub("", without_last_newline(entry)) for key, entry in found.items()}
    return {key: [entry] for key, entry in plain.items() if _is_picked(key, mounted)}


def _picks(spec: Tree, name: str, *, as_files: bool) -> list[frozenset[str]]:
    """For each use of a ConfigMap in volumes, or else in the environment, the entries that it takes."""
    pod = mapping(spec, *POD)
    every, variables = list(used_by(pod)), list(used_by(pod | {"volumes": []}))
    for each in variables:
        every.remove(each)
    uses = every if as_files else variables
    return [picked for kind, used, picked in uses if (kind, _original(used)) == ("ConfigMap", name)]


def _is_picked(key: str, picks: list[frozenset[str]]) -> bool:
    return any(key in picked or not picked for picked in picks)


def _diff(script: _Script) -> str:
    """Masking comes first: a hunk or a cut could part a secret from the word that gives it away."""
    old, new = _masked_lines(script.old), _masked_lines(script.new)
    if max(len(old), len(new)) > _MOST_LINES_COMPARED:
        return "(too long to compare)"
    lines = [printable(line) for line in unified_diff(old, new, n=2, lineterm="")][2:]
    shown = [line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 3]}..." for line in lines[:MOST_LINES]]
    shown += [f"({len(lines) - MOST_LINES} more lines)"] * (len(lines) > MOST_LINES)
    return "\n".join(shown) or "(only a masked value or a line break differs)"


def _masked_lines(words: Sequence[str]) -> list[str]:
    masked = map(_masked, ["", *words], words)
    return [line for word in masked for line in word.removesuffix("\n").split("\n")]


def _masked(previous: str, word: str) -> str:
    """A word of a command is one value, whatever spaces it has, and the word before may be what gives it away."""
    flag = previous if re.fullmatch(r"-[\w-]{1,200}", previous) else ""
    if flag and not word.startswith("--") and redact(f"-{flag} x").endswith(MASK):
        return MASK
    if "\n" not in word and (option := _OPTION.fullmatch(word)) and redact(f"{option[1]}x").endswith(MASK):
        return option[1] + MASK
    return redact(COLOUR.sub("", word))
