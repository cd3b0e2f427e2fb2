"""One YAML document to the values that Kubernetes would read, and where each entry stands in the text.

Kubernetes and Helm read YAML with go-yaml v2, which agrees with neither YAML 1.1 nor 1.2: `y` is true, `08`
and `1e3` are numbers, `12:30` and `2024-01-01` are strings.

It works on libyaml's events. PyYAML's own loader resolves scalars differently, overflows the C stack on deep
nesting, and puts no bound on aliases.
"""

import re
from binascii import a2b_base64
from typing import Any

import yaml

from jobledger.core.manifest import limits
from jobledger.core.manifest.limits import MAX_DEPTH, TOO_DEEP, Tally
from jobledger.core.manifest.tree import Path, dotted

_NODE_BYTES = 8
_TAG = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {_TAG + name for name in ("bool", "float", "int", "null")}
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

Block = tuple[int, list["Entry"]]
"""The column and entries of a collection in block style, the only kind that can be edited line by line."""
Entry = tuple[str | int, int, Block | None]
"""A key, its line, and its value's block."""
_WORDS: dict[str, Any] = {
    spelling: value
    for value, spellings in (
        (None, ("", "~", "null", "Null", "NULL")),
        (True, ("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE")),
        (False, ("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE")),
        (float("inf"), (".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF")),
        (float("-inf"), ("-.inf", "-.Inf", "-.INF")),
        (float("nan"), (".nan", ".NaN", ".NAN")),
    )
    for spelling in spellings
}
_NUMBER = (
    r"[-+]?(?:(?P<prefixed>0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64})"
    r"|(?P<octal>0[0-7]{1,22})|(?P<decimal>0|[1-9][0-9]{0,18})"
    r"|(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)


class Unreadable(Exception):
    """A fault in the text. It never quotes a value, which could be a secret."""

    def __init__(self, line: int, path: Path, problem: str) -> None:
        self._line, self._path, self._problem = line, path, problem

    def at(self, first_line: int) -> str:
        """The message, for a document that starts at `first_line` of its file."""
        field = f", at {dotted(self._path[:12])[:200]}" if self._path else ""
        return f"line {first_line + self._line}{field}: {self._problem}"


def load(source: str, tally: Tally, *, strict: bool = False) -> tuple[Any, Block | None]:
    """Read a document. `strict` refuses duplicate keys, which charts are full of."""
    return _Reader(source, tally, strict).document()


def _is_merge(key: Any) -> bool:
    """Quotes or another tag make `<<` an ordinary key."""
    return bool(key.implicit[0] or key.tag == _TAG + "merge")


class _Reader:
    def __init__(self, source: str, tally: Tally, strict: bool) -> None:
        self._source = source
        self._tally = tally
        self._strict = strict
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # Each one's value, size and depth.
        self._path: list[str | int] = []
        self._size = self._aliased = self._deepest = 0
        self._is_fragile = False

    def document(self) -> tuple[Any, Block | None]:
        try:
            self._next = _Parser(self._source).get_event
            self._next()
            if isinstance(self._next(), yaml.StreamEndEvent):
                return None, None
            result = self._node(self._next())
            self._next()
            if not isinstance(event := self._next(), yaml.StreamEndEvent):
                raise self._error(event.start_mark, "a second document starts here; use LF or CRLF line ends")
        except yaml.MarkedYAMLError as error:
            problem = " ".join(filter(None, (error.problem, error.context)))
            if "nesting depth" in problem:  # libyaml looks ahead, and may meet its own limit before we meet ours.
                raise self._error(error.problem_mark, TOO_DEEP) from None
            is_tab = error.problem_mark and self._source.startswith("\t", error.problem_mark.index)
            remedy = "replace the tab with spaces" if is_tab else "fix the syntax"
            raise self._error(error.problem_mark, f"invalid YAML ({problem}); {remedy}") from None
        except yaml.reader.ReaderError as error:
            line = self._source.encode()[: error.position].count(b"\n")
            raise Unreadable(line, (), "YAML forbids this control character; escape it") from None
        # Helm 4.2.0 alters some block scalars after we have hashed them. With no layout, an edit quotes them.
        return (result[0], None) if self._is_fragile else result

    def _error(self, mark: Any, problem: str) -> Unreadable:
        return Unreadable(mark.line, tuple(self._path), problem)

    def _node(self, event: Any) -> tuple[Any, Block | None]:
        if event.anchor:
            return (self._alias(event), None) if type(event) is yaml.AliasEvent else self._anchored(event)
        return (self._scalar(event), None) if type(event) is yaml.ScalarEvent else self._collection(event)

    def _anchored(self, event: Any) -> tuple[Any, Block | None]:
        size, depth, deepest = self._size, len(self._path), self._deepest
        self._deepest = depth
        value, block = (self._scalar(event), None) if type(event) is yaml.ScalarEvent else self._collection(event)
        self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value, block

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event.start_mark, "an alias has no complete anchor before it in this document")
        value, size, depth = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        self._tally.aliased_bytes += size
        for total, most, scope in (
            (self._aliased, limits.MAX_OBJECT_BYTES, "document"),
            (self._tally.aliased_bytes, limits.MAX_ALIAS_BYTES, "input"),
        ):
            if total > most:
                raise self._error(event.start_mark, f"aliases expand past {most >> 20} MiB in this {scope}; use fewer")
        self._deepest = max(self._deepest, len(self._path) + depth)
        if self._deepest > MAX_DEPTH:
            raise self._error(event.start_mark, TOO_DEEP)
        return value

    def _collection(self, start: Any) -> tuple[Any, Block | None]:
        if (depth := len(self._path)) >= MAX_DEPTH:
            raise self._error(start.start_mark, TOO_DEEP)
        self._size += _NODE_BYTES
        value, block = self._mapping(start) if type(start) is yaml.MappingStartEvent else self._sequence(start)
        self._deepest = max(self._deepest, depth + 1 if value else depth)
        return value, block

    def _scalar(self, event: Any) -> Any:
        self._size += _NODE_BYTES + (length := len(event.value))
        if length > limits.MAX_OBJECT_BYTES:
            raise self._error(event.start_mark, limits.TOO_LONG)
        if event.style in ("|", ">"):
            self._is_fragile |= event.value.endswith("\n\n") or (event.style == ">" and "\n " in "\n" + event.value)
        if (event.tag is None and not event.style) or event.tag in _RESOLVED_TAGS:
            return resolve(event.value)
        if event.tag == _TAG + "binary":
            try:
                return a2b_base64(event.value).decode(errors="replace")
            except ValueError:
                raise self._error(event.start_mark, "!!binary is not base64; encode it") from None
        return event.value

    def _child(self, step: str | int, event: Any = None) -> tuple[Any, Block | None]:
        self._path.append(step)
        event = event or self._next()
        self._tally.values += 1
        if self._tally.values > limits.MAX_VALUES:
            raise self._error(event.start_mark, limits.TOO_MANY_VALUES)
        result = self._node(event)
        self._path.pop()
        return result

    def _sequence(self, start: Any) -> tuple[Any, Block | None]:
        items: list[Any] = []
        entries: list[Entry] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            value, block = self._child(len(items), event)
            entries.append((len(items), event.start_mark.line, block))
            items.append(value)
        return items, None if start.flow_style or start.anchor else (start.start_mark.column, entries)

    def _mapping(self, start: Any) -> tuple[Any, Block | None]:
        fields: dict[str, Any] = {}
        entries: list[Entry] = []
        column = 0
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if isinstance(event, yaml.CollectionStartEvent):
                raise self._error(event.start_mark, "a key is not a string; is a {{ template }} unrendered?")
            if not isinstance(key := self._node(event)[0], str):
                key = _as_key(key, getattr(event, "value", ""))
            value, block = self._child(key)
            if key == "<<" and type(event) is yaml.ScalarEvent and _is_merge(event):
                fields |= self._merged(event, value)
            elif self._strict and key in fields:
                raise self._error(event.start_mark, f"{key} is given twice; keep one")
            else:
                fields[key] = value
            column = event.start_mark.column
            entries.append((key, event.start_mark.line, block))
        return fields, None if start.flow_style else (column, entries)

    def _merged(self, event: Any, value: Any) -> dict[str, Any]:
        """As in go-yaml v2, a merge overrides the keys written above it."""
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise self._error(event.start_mark, "<< merges something that is not a mapping; give it one")
        return {key: entry for source in reversed(sources) for key, entry in source.items()}


def resolve(plain: str) -> Any:
    """What an unquoted scalar means."""
    if plain in _WORDS:
        return _WORDS[plain]
    # Most streams hold only words, quantities such as `100m`, and small numbers, and never compile the pattern.
    if plain[0] not in "+-.0123456789" or plain[-1] not in "0123456789abcdefABCDEF._":
        return plain
    if plain.isascii() and plain.isdigit() and len(plain) < 19 and (plain[0] != "0" or plain == "0"):
        return int(plain)
    if not (match := re.fullmatch(_NUMBER, plain.replace("_", ""))):
        return plain
    if plain[0] == "." and re.search("(?<![0-9])_|_(?![0-9])", plain):  # Here they may only part digits.
        return plain
    if match.lastgroup:
        whole = int(match[0], {"prefixed": 0, "octal": 8, "decimal": 10}[match.lastgroup])
        if -(2**63) <= whole < 2**63 or plain[0] not in "+-":  # Only an unsigned one may take all 64 bits.
            return whole
        if match.lastgroup == "prefixed":
            return plain
    return plain if abs(float(match[0])) == float("inf") else number(match[0])


def number(spelling: str) -> int | float:
    """Manifests reach the API server as JSON, where `1.0` and `1e3` are whole numbers."""
    value = float(spelling)
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def _as_key(value: Any, spelling: str) -> str:
    """The key that a scalar other than a string becomes in JSON."""
    digits = spelling.replace("_", "")
    if isinstance(value, float) or ((match := re.fullmatch(_NUMBER, digits)) and not match.lastgroup):
        return _float_key(value or float(digits or 0))  # Only the spelling has the sign of -0.0.
    return "null" if value is None else str(value).lower()


def _float_key(value: float) -> str:
    """As Go prints it in single precision: with the fewest digits that read back the same."""
    from array import array

    (single,) = array("f", [value])
    if (text := str(single)) in ("inf", "-inf", "nan"):
        return text[:-3] + "." + text[-3:]
    text = next(text for digits in range(9) if array("f", [float(text := f"{single:.{digits}e}")])[0] == single)
    return f"{float(text):.9g}" if -4 <= int(text.partition("e")[2]) < 6 else text
