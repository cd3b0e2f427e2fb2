"""The keys in users' ledgers and records. A Python name may change, but these only ever gain company."""

import pytest

from jobledger.core.ansible.progress import AwxJob, Intent, Progress
from jobledger.core.ledger import Attempt, Ledger, Run, State
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.ledger.stored_logs import StoredLog
from jobledger.core.models import updated
from jobledger.core.resources.delegated import Pin

KEYS = {
    Run: """uid job hash state final reason message exitCode createdAt startedAt finishedAt failures successes attempts
        hook release facets epoch turn forced token event overtaken repeats decides continues earlierSuccesses troubled
        refusedGeneration retryAt requests account note cancelled""",
    Attempt: "pod createdAt startedAt finishedAt succeeded failures container exitCode reason message neverStarted log",
    Ledger: """versions forgottenUntil logs epoch owner turns currentTurn tokens created adopted attached releaseUids
        releaseNoted witnesses installedSince isLooking interventions""",
    Intervention: "command hash job by reason at",
    StoredLog: "key run attempt pod restart partial aheadOf size problem",
    Pin: "uid hash inputs options account problem",
    Progress: "run began origin succeeded changed intent job stopping result reason message",
    Intent: "template newestJob marker isMarked",
    AwxJob: "id type",
}


@pytest.mark.parametrize("model", KEYS, ids=lambda model: model.__name__)
def test_a_stored_model_writes_and_reads_these_keys(model):
    stored = [field for field in model.model_fields.values() if not field.exclude]
    assert [field.serialization_alias for field in stored] == KEYS[model].split()
    assert [field.validation_alias for field in stored] == KEYS[model].split()


def test_an_update_cannot_add_a_key():
    with pytest.raises(TypeError, match="Run has no field reson"):
        updated(Run(state=State.PENDING), reson="Typo")


def test_an_update_keeps_the_keys_of_a_later_release():
    run = Run.model_validate({"state": "pending", "approvedBy": "someone"})
    assert updated(run, reason="Launching").model_dump(by_alias=True)["approvedBy"] == "someone"
