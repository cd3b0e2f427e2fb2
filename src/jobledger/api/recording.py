"""Writing to a ledger what is seen of its Jobs, where no operator does."""

from dataclasses import replace

from jobledger.api.reading import now, with_logs
from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Meta
from jobledger.core.engine.history.observe_jobs import with_observations
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger
from jobledger.core.models import updated
from jobledger.core.views.entries import Entry
from jobledger.kube import kinds, ledgers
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


def name_release(client: Client, observed: Observed, release: str) -> None:
    """Label the ledger of a delegated hook that names no release. Its runs are the operator's to write."""
    stored = ledgers.read(client, observed.namespace, observed.ledger_name)
    if stored.config_map and (meta := Meta.parse(stored.config_map)).release != release:
        client.patch(kinds.CONFIG_MAP, meta, {"metadata": {"labels": {keys.INSTANCE: release}}})


def record_before_deleting(client: Client, entry: Entry, jobs: tuple[Job, ...]) -> None:
    # A shared ledger keeps its label, which may be all that tells whose its newest run is.
    record(client, replace(entry.observed, jobs=jobs), "" if entry.others else entry.release)
