"""The root of the errors that people are meant to read."""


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
