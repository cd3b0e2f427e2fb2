"""Why a render failed."""

from collections.abc import Iterable

from jobledger.core.errors import JobledgerError


class RenderError(JobledgerError):
    """The input or the options are at fault. No manifests are written."""


class UsageError(RenderError):
    """The command line is at fault."""

    exit_status = 2


def suggestion(word: str, known: Iterable[str]) -> str:
    """The remedy for a word that is none of those known."""
    from difflib import get_close_matches

    choices = list(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of: {', '.join(choices)}"
