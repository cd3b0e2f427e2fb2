"""Kubernetes Jobs that run once per change, never break an upgrade, and tell you what happened.

This is the public API. Its names load on first use, so that the post-renderer pays for none of them.
"""

from jobledger.core.version import __version__ as __version__

TYPE_CHECKING = False  # As `typing`'s, which type checkers know by its name.
if TYPE_CHECKING:
    from jobledger.api.errors import Ambiguous as Ambiguous
    from jobledger.api.errors import JobFailed as JobFailed
    from jobledger.api.errors import JobLost as JobLost
    from jobledger.api.errors import NotFound as NotFound
    from jobledger.api.errors import Timeout as Timeout
    from jobledger.api.interventions import approve as approve
    from jobledger.api.interventions import cancel as cancel
    from jobledger.api.interventions import forget as forget
    from jobledger.api.interventions import interventions as interventions
    from jobledger.api.interventions import resolve as resolve
    from jobledger.api.jobs import Started as Started
    from jobledger.api.jobs import delete_job as delete_job
    from jobledger.api.jobs import run_replaceable_job as run_replaceable_job
    from jobledger.api.jobs import wait_for_job as wait_for_job
    from jobledger.api.past_logs import logs as logs
    from jobledger.api.reading import connect as connect
    from jobledger.api.reading import history as history
    from jobledger.api.reading import status as status
    from jobledger.api.rendering import render as render
    from jobledger.core.errors import JobledgerError as JobledgerError
    from jobledger.core.ledger import Run as Run
    from jobledger.core.ledger import State as State
    from jobledger.core.ledger.interventions import Intervention as Intervention
    from jobledger.core.resources import Status as Status
    from jobledger.core.views.entries import Entry as Entry
    from jobledger.kube.client import Client as Client
    from jobledger.kube.errors import ClusterError as ClusterError
    from jobledger_postrender.errors import RenderError as RenderError

_HOMES = {
    "jobledger.api.errors": "Ambiguous JobFailed JobLost NotFound Timeout",
    "jobledger.api.interventions": "approve cancel forget interventions resolve",
    "jobledger.api.jobs": "Started delete_job run_replaceable_job wait_for_job",
    "jobledger.api.past_logs": "logs",
    "jobledger.api.reading": "connect history status",
    "jobledger.api.rendering": "render",
    "jobledger.core.errors": "JobledgerError",
    "jobledger.core.views.entries": "Entry",
    "jobledger.core.ledger": "Run State",
    "jobledger.core.ledger.interventions": "Intervention",
    "jobledger.core.resources": "Status",
    "jobledger.kube.client": "Client",
    "jobledger.kube.errors": "ClusterError",
    "jobledger_postrender.errors": "RenderError",
}

if not TYPE_CHECKING:
    __all__ = sorted(["__version__", *" ".join(_HOMES.values()).split()])

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'jobledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
