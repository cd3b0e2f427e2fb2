"""Which stems keep their series when there are too many."""

import pytest

from jobledger.core.ledger import Reason, State
from jobledger.core.views.readings import Failure, Reading, Urgency, urgency

DAY = 24 * 3600
NOW = 100 * DAY
DONE = Reading("shop", "migrate", "ManagedJob", "shop", State.COMPLETED, Reason.COMPLETED, is_installed=True)


def because(reason: Reason) -> Reading:
    return DONE._replace(state=reason.state, reason=reason)


def ended(reason: Reason, days_ago: float) -> Reading:
    return because(reason)._replace(failure=Failure(reason.state, reason, NOW - days_ago * DAY))


CASES = {
    "completed": (DONE, Urgency.AT_REST),
    "lost long ago, and installed": (ended(Reason.DELETED, 30), Urgency.TROUBLED),
    "a hook, lost today": (ended(Reason.DELETED, 0.5)._replace(is_installed=False), Urgency.TROUBLED),
    "a hook, lost long ago": (ended(Reason.DELETED, 2)._replace(is_installed=False), Urgency.FAILED_LONG_AGO),
    "cancelled": (ended(Reason.CANCELLED, 0), Urgency.AT_REST),
    "refused": (because(Reason.REFUSED), Urgency.TROUBLED),
    "awaiting approval": (because(Reason.AWAITING_APPROVAL), Urgency.UNFINISHED),
    "skipped while another version runs": (DONE._replace(run_since=NOW), Urgency.UNFINISHED),
    "on schedule": (because(Reason.SCHEDULED)._replace(next_run=NOW - 1), Urgency.AT_REST),
    "behind its schedule": (DONE._replace(next_run=NOW - 120), Urgency.TROUBLED),
}


@pytest.mark.parametrize(("reading", "expected"), CASES.values(), ids=CASES)
def test_urgency(reading: Reading, expected: Urgency) -> None:
    assert urgency(reading, NOW) is expected
