"""The rules file: YAML or JSON, with one key, `rules`."""

from collections.abc import Iterator
from typing import Any

from jobledger.core.manifest import limits
from jobledger.core.manifest.tree import dig
from jobledger.core.policy.rules import Rule, parse_rule
from jobledger_postrender.errors import RenderError
from jobledger_postrender.stream import reader
from jobledger_postrender.stream.split import to_utf8, yaml_spans


def parse_rules(data: bytes, file: str) -> list[Rule]:
    try:
        return [parse_rule(entry, f"{file}, rule {count}") for count, entry in enumerate(_entries(data, file), 1)]
    except ValueError as error:
        raise RenderError(str(error)) from None


def _entries(data: bytes, file: str) -> Iterator[Any]:
    data, tally = to_utf8(data, file), limits.Tally()
    spans = list(yaml_spans(data, file, bare=True))
    if not spans:  # More likely lost than meant, and lost rules rerun Jobs.
        raise RenderError(f"{file} is empty; if it is meant to be, write rules: []")
    for start, end in spans:
        try:
            content, _ = reader.load(data[start:end].decode().removesuffix("\n") + "\n", tally, strict=True)
        except UnicodeDecodeError:
            raise RenderError(f"{file} is not UTF-8; save it as UTF-8") from None
        except reader.Unreadable as error:
            raise RenderError(f"{file}: " + error.at(data.count(b"\n", 0, start) + 1)) from None
        entries = dig(content, "rules") or []
        if not isinstance(content, dict) or set(content) != {"rules"} or not isinstance(entries, list):
            raise RenderError(f"{file} is not a rules file; give it one key, rules, holding a list")
        yield from entries
