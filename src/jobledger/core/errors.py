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


def internal(error: Exception) -> str:
    """What to say of an error that was not foreseen. Its own text could quote a Secret."""
    return f"internal error ({type(error).__name__}); report it, with JOBLEDGER_DEBUG=1 set"
