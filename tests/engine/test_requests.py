"""Where the command line meets the engine: `rerun`, `adopt`, `plan` and `status`."""

import pytest

from jobledger.core.deploys import forecast
from jobledger.core.engine import commands
from jobledger.core.engine.observed import Refusal
from jobledger.core.ledger import Reason, codec
from jobledger.core.resources import Resource
from jobledger.core.views import entries
from tests.engine.model import Model, config_map

THRICE = {"repeat": {"period": "10m", "iterations": 3}}


@pytest.fixture
def model():
    return Model()


def deploy(model, version, code=0, **spec):
    """With no `code`, its Job is left running."""
    model.apply(version, **spec)
    model.settle()
    if model.live_pods and code is not None:
        model.wait(1)
        model.finish(code)
        model.settle()
    model.wait(1)


def store(model, ledger):
    old = model.config_map or model._created(config_map(ledger))
    model.config_map = model._written(old | {"data": codec.data_of(ledger)})


def ask_for_rerun(model):
    store(model, commands.with_rerun(model.ledger, model.ledger.current_ordinal, model.now))


def plan(model, version, **spec):
    wanted = Model()
    wanted.apply(version, **spec)
    return forecast.of_resource(Resource.parse(wanted.resource), model.view().observed, model.now)


@pytest.mark.parametrize("token", [{}, {"rerun": "old"}], ids=["no token", "an old token"])
def test_a_rollback_does_not_inherit_a_rerun_that_was_asked_for(model, token):
    deploy(model, "h1", **token)
    deploy(model, "h2", 1, **token)
    ask_for_rerun(model)
    deploy(model, "h1", **token)
    assert model.ran == ["h1", "h2"]


def test_a_token_that_a_service_answered_forces_nothing_later(model):
    model.serve("db")
    deploy(model, "h1")
    deploy(model, "h2", rerun="1", satisfiedBy="db")
    deploy(model, "h1", rerun="1")
    assert model.ran == ["h1"]


@pytest.mark.parametrize(
    ("policy", "after_a_change"),
    [({}, ["h2"]), ({"onRevert": "Rerun"}, ["h2"]), ({"onChange": "Ignore"}, [])],
    ids=["defaults", "Rerun", "Ignore"],
)
def test_an_adopted_version_counts_as_run_under_any_policy(model, policy, after_a_change):
    store(model, commands.with_adoption(model.ledger, "h1", model.now))
    assert plan(model, "h1", **policy).action == "skip"
    deploy(model, "h1", **policy)
    assert (model.ran, model.status.ready) == ([], True)
    deploy(model, "h2", **policy)
    assert model.ran == after_a_change


def test_plan_knows_that_a_series_goes_on_after_a_failure(model):
    deploy(model, "h1", 1, **THRICE)
    expected = plan(model, "h1", **THRICE)
    assert (expected.action, expected.stays_failed) == ("schedule", False)


def test_plan_knows_that_more_iterations_run_it_again(model):
    once = {"repeat": {"period": "10m", "iterations": 1}}
    deploy(model, "h1", **once)
    assert (plan(model, "h1", **once).action, plan(model, "h1", **THRICE).action) == ("skip", "schedule")


def test_plan_tells_of_a_job_that_a_schedule_replaces(model):
    deploy(model, "h1", None)
    assert plan(model, "h2", onChange="Replace", schedule="@daily").action == "replace"


def test_plan_queues_a_reinstall_behind_the_old_run(model):
    deploy(model, "h1", None)
    model.delete_resource()
    model.settle()
    assert plan(model, "h2").action == "queue"


def test_plan_tries_a_refused_template_again_only_after_an_edit(model):
    model.refusal = Refusal(Reason.INVALID_TEMPLATE, "spec.backoffLimit: Invalid value", retryable=False)
    deploy(model, "h1")
    assert (plan(model, "h1").action, plan(model, "h1", historyLimit=2).action) == ("fail", "run")


def test_status_shows_a_rerun_that_the_operator_has_yet_to_see(model):
    deploy(model, "h1")
    ask_for_rerun(model)
    (entry,) = entries.entries(entries.Listing(ledgers=[model.config_map], resources=[model.resource]), model.now)
    assert (entry.status.state, entry.status.ready) == ("pending", False)
