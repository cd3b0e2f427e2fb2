"""Why a render failed."""

from jobledger.core.errors import JobledgerError


class RenderError(JobledgerError):
    """The input or the options are at fault. No manifests are written."""


class UsageError(RenderError):
    """The command line is at fault."""

    exit_status = 2
