"""The globs of Argo CD's `exclude` and `include`: `fnmatch`'s, with backslashes and braces.

Libraries read braces as a shell does, where `{*.yaml}` is plain text and `{1..3}` a range.
"""

import glob
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from jobledger_postrender.errors import UsageError

_TOKEN = r"(?s)\\.|\[!?.[^]]*\]|."


def for_fnmatch(patterns: Iterable[str], parameter: str) -> list[str]:
    """Patterns for `fnmatch` that together match the same names."""
    found: list[str] = []
    for pattern in patterns:
        tokens = re.findall(_TOKEN, pattern)
        try:
            found += [*_alternatives(tokens), *_overlaps(pattern)]
        except ValueError:
            raise _refusal(parameter, pattern, "an unclosed brace; close it, or put a backslash before it") from None
        if any(re.fullmatch(r"\[!?+(.+.-..*|.-..+)\]", token) for token in tokens):
            raise _refusal(parameter, pattern, "a range and more in one bracket; write {[a-z],[0-9]} for [a-z0-9]")
    return found


def _refusal(parameter: str, pattern: str, problem: str) -> UsageError:
    return UsageError(f"parameter {parameter}: {pattern[:200]} has {problem}")


def _overlaps(pattern: str) -> list[str]:
    """Argo CD takes `env/*/a.yaml` as a start and an end, which may overlap, and so it matches `env/a.yaml` too."""
    if not (found := re.fullmatch(r"([^][*?{\\]+)\*+([^][*?{\\]+)", pattern)):
        return []
    start, end = found.groups()
    return [start + end[size:] for size in range(1, len(end) + 1) if start.endswith(end[:size])]


def _alternatives(tokens: list[str]) -> Iterator[str]:
    if "{" not in tokens:
        yield "".join(glob.escape(token[-1]) if token[0] == "\\" else token for token in tokens)
        return
    start = max(index for index, token in enumerate(tokens) if token == "{")
    end = tokens.index("}", start)
    cuts = [index for index in range(start, end + 1) if tokens[index] in ("{", ",", "}")]
    for left, right in pairwise(cuts):
        yield from _alternatives(tokens[:start] + tokens[left + 1 : right] + tokens[end + 1 :])
