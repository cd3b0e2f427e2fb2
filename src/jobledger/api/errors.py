"""How an operation on a Job can end badly."""

from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Run


class NotFound(JobledgerError):
    """Nothing has that name."""


class Ambiguous(JobledgerError):
    """Several releases have a Job of that name."""

    def __init__(self, name: str, namespace: str, releases: list[str]) -> None:
        listed = ", ".join(release or '""' for release in releases)
        super().__init__(
            f"{name} is ambiguous: in namespace {namespace} it belongs to the releases {listed}; "
            "choose one with --release (in Python, release=)"
        )
        self.releases = releases
        """An empty name stands for runs whose release is unknown."""


class Timeout(JobledgerError):
    """The time ran out. Whatever was awaited goes on."""

    exit_status = 4


class JobFailed(JobledgerError):
    """A Job came to nothing."""

    exit_status = 3

    def __init__(self, name: str, run: Run) -> None:
        super().__init__(f"{name} {'failed' if run.state == 'failed' else f'is {run.state}'}: {run.message}")
        self.run = run
        self.exit_code = run.exit_code
        """Of the container that failed, if one did."""
        self.log = run.log
        """That container's last lines, with credentials masked."""


class JobLost(JobFailed):
    """A Job was deleted before it finished."""
