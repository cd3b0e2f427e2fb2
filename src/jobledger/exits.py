"""The one path from an error to what a program says of it, and to its exit code."""

import os
import sys

from jobledger.core.errors import JobledgerError


def readable(error: Exception) -> JobledgerError:
    """The text of an error that was not foreseen could quote a Secret, so it is shown only on request."""
    if isinstance(error, JobledgerError):
        return error
    if os.environ.get("JOBLEDGER_DEBUG"):
        raise error
    return JobledgerError(f"internal error ({type(error).__name__}); report it, with JOBLEDGER_DEBUG=1 set")


def fail(error: Exception) -> int:
    print(f"jobledger: {(found := readable(error))}", file=sys.stderr, flush=True)
    return found.exit_status
