"""The operator's own metrics. None has a label per object: `stem_metrics` has those, and bounds their number."""

from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from jobledger.core.ledger import State
from jobledger.core.policy.admission import Outcome

RESOURCES = Gauge("jobledger_resources", "ManagedJobs by state, as the leader last saw them.", ["state"])
OVERTAKEN_RUNS = Gauge(
    "jobledger_overtaken_runs", "Unfinished or failed runs of a version that has been rolled back since.", ["state"]
)
JOBS_CREATED = Counter("jobledger_jobs_created", "Jobs that the operator created.")
RUNS_ENDED = Counter("jobledger_runs_ended", "Runs whose end the operator recorded, hooks included.", ["state"])
PASS_SECONDS = Histogram("jobledger_reconcile_seconds", "Time taken to reconcile one stem.")
PASS_ERRORS = Counter("jobledger_reconcile_errors", "Reconciles that failed and will be tried again.")
QUEUE_DEPTH = Gauge("jobledger_queue_depth", "Stems that wait for a worker or have one.")
LEADER = Gauge("jobledger_leader", "1 on the replica that acts.")
ADMISSIONS = Counter("jobledger_admissions", "Calls of this replica's webhook, dry runs included.", ["outcome"])
ADMISSION_SECONDS = Histogram("jobledger_admission_seconds", "Time taken to decide one call of the webhook.")

# A series that first appears at 1 is invisible to rate().
for _outcome in get_args(Outcome):
    ADMISSIONS.labels(_outcome)
for _state in State:
    RESOURCES.labels(_state)
    if _state in (State.PENDING, State.RUNNING, State.FAILING, State.FAILED, State.LOST):
        OVERTAKEN_RUNS.labels(_state)
    if _state.is_over:
        RUNS_ENDED.labels(_state)
