import pytest

from jobledger.operator.admission.pace import JOBS_AT_ONCE, Pace
from tests.operator.webhook import review_of

DELEGATED, LEFT_ALONE = {"response": {"patch": "W10="}}, {"response": {}}


def pauses(pace, count, *, at=100.0, namespace="shop", answer=DELEGATED, **request):
    review = {"request": review_of({}, namespace)["request"] | request}
    return [round(pace.due(review, answer, at) - at, 3) for _ in range(count)]


def test_past_its_allowance_a_namespaces_jobs_are_spaced_out_but_never_by_more_than_a_second():
    assert pauses(Pace(), 35) == [0] * 20 + [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9] + [1] * 6


def test_another_namespace_has_its_own_allowance():
    pace = Pace()
    pauses(pace, 1000)
    assert pauses(pace, JOBS_AT_ONCE, namespace="bank") == [0] * JOBS_AT_ONCE


@pytest.mark.parametrize(("later", "free"), [(1, 0), (2, 10), (3, 20), (3600, 20)])
def test_the_allowance_comes_back_however_large_the_burst_was(later, free):
    pace = Pace()
    pauses(pace, 1000)
    assert pauses(pace, free + 1, at=100.0 + later) == [0] * free + [0.1]


@pytest.mark.parametrize("how", [{"dryRun": True}, {"operation": "UPDATE"}, {"answer": LEFT_ALONE}], ids=str)
def test_what_brings_no_work_neither_waits_nor_counts(how):
    pace = Pace()
    assert pauses(pace, 100, **how) + pauses(pace, JOBS_AT_ONCE) + pauses(pace, 100, **how) == [0] * 220
