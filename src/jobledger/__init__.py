"""Kubernetes Jobs that run once per change, never break an upgrade, and tell you what happened.

This is the public API. Its names load on first use, so that the post-renderer pays for none of them.
"""

from jobledger.core.version import __version__

TYPE_CHECKING = False  # As `typing`'s, which type checkers know by its name.
if TYPE_CHECKING:
    from jobledger.api.errors import Ambiguous, JobFailed, JobLost, NotFound, Timeout
    from jobledger.api.jobs import Started, delete_job, run_replaceable_job, wait_for_job
    from jobledger.api.reading import connect, history, status
    from jobledger.api.rendering import render
    from jobledger.core.errors import JobledgerError
    from jobledger.core.ledger import Run, State
    from jobledger.core.resources import Status
    from jobledger.core.views.entries import Entry
    from jobledger.kube.client import Client
    from jobledger.kube.errors import ClusterError
    from jobledger_postrender.errors import RenderError

__all__ = [
    "Ambiguous",
    "Client",
    "ClusterError",
    "Entry",
    "JobFailed",
    "JobLost",
    "JobledgerError",
    "NotFound",
    "RenderError",
    "Run",
    "Started",
    "State",
    "Status",
    "Timeout",
    "__version__",
    "connect",
    "delete_job",
    "history",
    "render",
    "run_replaceable_job",
    "status",
    "wait_for_job",
]

_HOMES = {
    "jobledger.api.errors": "Ambiguous JobFailed JobLost NotFound Timeout",
    "jobledger.api.jobs": "Started delete_job run_replaceable_job wait_for_job",
    "jobledger.api.reading": "connect history status",
    "jobledger.api.rendering": "render",
    "jobledger.core.errors": "JobledgerError",
    "jobledger.core.views.entries": "Entry",
    "jobledger.core.ledger": "Run State",
    "jobledger.core.resources": "Status",
    "jobledger.kube.client": "Client",
    "jobledger.kube.errors": "ClusterError",
    "jobledger_postrender.errors": "RenderError",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'jobledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
