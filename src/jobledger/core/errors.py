"""The root of the errors that people are meant to read."""

from collections.abc import Iterable


class JobledgerError(Exception):
    """A failure that names its object, its cause and the remedy, and needs no traceback."""

    exit_status = 1

    def __str__(self) -> str:
        return printable(" ".join(super().__str__().split()))


def printable(text: str) -> str:
    """Escape whatever could drive a terminal. Line feeds and tabs stay."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The remedy for a word that is none of those known."""
    from difflib import get_close_matches

    choices = list(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of: {', '.join(choices)}"
