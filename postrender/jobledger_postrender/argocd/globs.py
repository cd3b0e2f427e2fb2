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
        try:
            found += _alternatives(re.findall(_TOKEN, pattern))
        except ValueError:
            problem = "has an unclosed brace; close it, or put a backslash before it"
            raise UsageError(f"parameter {parameter}: {pattern[:200]} {problem}") from None
    return found


def _alternatives(tokens: list[str]) -> Iterator[str]:
    if "{" not in tokens:
        yield "".join(glob.escape(token[-1]) if token[0] == "\\" else token for token in tokens)
        return
    start = max(index for index, token in enumerate(tokens) if token == "{")
    end = tokens.index("}", start)
    cuts = [index for index in range(start, end + 1) if tokens[index] in ("{", ",", "}")]
    for left, right in pairwise(cuts):
        yield from _alternatives(tokens[:start] + tokens[left + 1 : right] + tokens[end + 1 :])
