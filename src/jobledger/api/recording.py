"""Writing to a ledger what is seen of its Jobs, where no operator does."""

from dataclasses import replace

from jobledger.api.reading import now, with_logs
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.history.observe_jobs import with_observations
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger
from jobledger.core.models import updated
from jobledger.core.views.entries import Entry
from jobledger.kube import ledgers
from jobledger.kube.client import Client


def record(client: Client, observed: Observed, release: str = "") -> None:
    """Write what is seen of a stem's Jobs to its ledger. A run that is not in view is left as it is."""
    observed = with_logs(client, observed)
    seen = {job.meta.uid for job in observed.jobs}

    def change(ledger: Ledger) -> Ledger:
        for run in with_observations(ledger, observed, now(), every_job=True).runs:
            if run.uid in seen:  # Only the deployer knows whose a hook without a label is.
                ledger = ledger.record(updated(run, release=run.release or release) if run.hook else run)
        return ledger

    ledgers.update(client, observed.namespace, observed.ledger_name, change, release)


def record_before_deleting(client: Client, entry: Entry, jobs: tuple[Job, ...]) -> None:
    # A shared ledger keeps its label, which may be all that tells whose its newest run is.
    record(client, replace(entry.observed, jobs=jobs), "" if entry.others else entry.release)
