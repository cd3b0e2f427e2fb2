"""Regular expressions that are compiled when first used. A render needs few, and all would take a fifth of its time."""

import re
from typing import Any, AnyStr, cast

_compile = re.compile


class _Deferred:
    def __init__(self, pattern: AnyStr, flags: int) -> None:
        self._source: tuple[Any, int] = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(_compile(*self._source), name)
        setattr(self, name, found)  # So later uses cost what a real pattern's do.
        return found


def deferred(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """It has a pattern's methods, but cannot be passed to the functions of `re`."""
    return cast(re.Pattern[AnyStr], _Deferred(pattern, flags))


def import_deferring(module: str) -> None:
    """Import someone else's module with its patterns deferred. Only for a process of our own, with one thread."""
    re.compile = deferred  # type: ignore[assignment]
    try:
        __import__(module)
    finally:
        re.compile = _compile
