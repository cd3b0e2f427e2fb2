"""How a request can fail."""

from jobledger.core.errors import JobledgerError
from jobledger.core.excerpts import one_line
from jobledger.core.tree import Tree, sequence, text


class ClusterError(JobledgerError):
    """The cluster did not do what was asked, or it is unknown whether it did."""


class Unreachable(ClusterError):
    """No answer came. A write may have gone through all the same."""


class Refused(ClusterError):
    """The API server answered with an error."""

    def __init__(self, action: str, code: int, status: Tree) -> None:
        self.code = code
        self.detail = one_line(text(status, "message")) or f"HTTP {code}"
        self.causes = [cause for cause in sequence(status, "details", "causes") if isinstance(cause, dict)]
        remedy = {401: "; log in again", 403: "; ask for that permission"}.get(code, "")
        super().__init__(f"cannot {action}: {self.detail}{remedy}")


class NotFound(Refused):
    pass


class Conflict(Refused):
    """The object changed since it was read, or exists already."""


def refusal(action: str, code: int, status: Tree) -> Refused:
    return {404: NotFound, 409: Conflict}.get(code, Refused)(action, code, status)
