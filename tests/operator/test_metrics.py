"""What the leader reports of each stem, and that it agrees with `jobledger status`."""

from collections.abc import Callable
from typing import Any

import pytest
from prometheus_client import REGISTRY

from jobledger.api import reading
from jobledger.core import keys
from jobledger.core.engine.commands import with_adoption
from jobledger.core.engine.interventions import Asker, Cancel, Resolve
from jobledger.core.ledger import Ledger, codec
from jobledger.core.ledger.codec import timestamp
from jobledger.core.views.entries import entries
from jobledger.kube import listing
from jobledger.kube.kinds import ANSIBLE_JOB, CONFIG_MAP, CRON_JOB, JOB, MANAGED_JOB
from jobledger.operator.queue import Key
from jobledger.operator.stem_metrics import StemMetrics
from tests.core.live_objects import START, config_map, job, waiting
from tests.engine.model import STEM
from tests.operator.api import NAMESPACE, Refuse
from tests.operator.cluster import KEY, Operator
from tests.operator.delegated import Delegated, hook, plain
from tests.operator.test_reconciler import AWX_JOB

HOURLY = "0 * * * *"


@pytest.fixture
def cluster() -> Delegated:
    return Delegated()


def samples(stems: StemMetrics, name: str) -> list[Any]:
    return [sample for family in stems.collect() for sample in family.samples if sample.name == f"jobledger_{name}"]


def told(operator: Operator) -> dict[str, Any]:
    """The one stem's series, with times in seconds after `START`."""
    found: dict[str, Any] = {}
    for sample in (sample for family in operator.stems.collect() for sample in family.samples):
        name = sample.name.removeprefix("jobledger_stem_").removesuffix("_seconds")
        if name == "state":
            found |= {"kind": sample.labels["stem_kind"], "state": sample.labels["state"]}
        elif name == "run_age":
            found["is_unfinished"] = True
        elif name.endswith("_timestamp"):
            found[name.removesuffix("_timestamp")] = sample.value - START.timestamp()
        elif "stem" in sample.labels:
            found[name] = sample.value
    return found


def managed(cluster: Delegated, code: int | None = None, version: str = "a", **spec: Any) -> None:
    cluster.apply(version, **spec)
    cluster.settle()
    if code is not None:
        cluster.wait(30)
        cluster.end(code)


def failed_after_a_success(cluster: Delegated) -> None:
    managed(cluster, 0)
    managed(cluster, 1, "b")


def unpullable(cluster: Delegated) -> None:
    cluster.starts_as = waiting("ImagePullBackOff")
    managed(cluster)


def awx_failure(cluster: Delegated) -> None:
    cluster.create(ANSIBLE_JOB, AWX_JOB)
    cluster.settle()
    cluster.end(1)


def deleted_while_running(cluster: Delegated) -> None:
    managed(cluster)
    cluster.delete(MANAGED_JOB, STEM)


def running_again_after_a_failure(cluster: Delegated) -> None:
    managed(cluster, 1, repeat={"period": "1m"})
    cluster.settle(60)


def delegated_hook_that_is_gone(cluster: Delegated) -> None:
    cluster.deploy(hook(), code=1)
    cluster.remove(JOB, STEM)


def recorded_hook(cluster: Delegated) -> None:
    cluster.create(JOB, hook())
    cluster.settle()
    cluster.end(1)


def damaged_ledger(cluster: Delegated) -> None:
    managed(cluster, 0)
    cluster.patch(CONFIG_MAP, KEY.ledger, {"data": {codec.RUNS: "["}})


def missed_schedule(cluster: Delegated) -> None:
    managed(cluster, schedule=HOURLY)
    cluster.patch(CRON_JOB, STEM, {"status": {"lastScheduleTime": timestamp(cluster.now)}}, "status")
    cluster.wait(5 * 3600)


MANAGED = {"kind": "ManagedJob", "installed": 1}
FAILED = {"state": "failed", "failure": 0, "last_duration": 0}
DELEGATED = FAILED | {"failure": 1}
STORIES: dict[str, tuple[Callable[[Delegated], object], dict[str, Any]]] = {
    "running": (managed, MANAGED | {"state": "running", "is_unfinished": True}),
    "completed": (lambda c: managed(c, 0), MANAGED | {"state": "completed", "last_success": 30, "last_duration": 30}),
    "failed after a success": (
        failed_after_a_success,
        MANAGED | {"state": "failed", "failure": 60, "last_success": 30, "last_duration": 30},
    ),
    "unpullable": (unpullable, MANAGED | {"state": "failing", "is_unfinished": True}),
    "an AnsibleJob": (awx_failure, FAILED | {"kind": "AnsibleJob", "installed": 1}),
    "deleted while running": (
        deleted_while_running,
        MANAGED | {"state": "running", "installed": 0, "is_unfinished": True},
    ),
    "running again after a failure": (
        running_again_after_a_failure,
        MANAGED | {"state": "running", "is_unfinished": True, "failure": 30, "last_duration": 30},
    ),
    "a delegated plain Job": (lambda c: c.deploy(plain(), code=1), DELEGATED | {"kind": "Job", "installed": 1}),
    "a delegated hook that is gone": (delegated_hook_that_is_gone, DELEGATED | {"kind": "Hook", "installed": 0}),
    "a recorded hook": (recorded_hook, FAILED | {"kind": "Hook", "installed": 0}),
    "a damaged ledger": (damaged_ledger, MANAGED | {"state": "error"}),
    "a missed schedule": (missed_schedule, MANAGED | {"state": "pending", "next_run": 3600}),
}


@pytest.mark.parametrize(("story", "expected"), STORIES.values(), ids=STORIES)
def test_a_stem_reads_as_its_status_does_before_and_after_a_restart(cluster, story, expected):
    story(cluster)
    cluster.settle()
    assert told(cluster.operator) == expected
    (entry,) = entries(listing.list_all(cluster.server.client(), NAMESPACE), cluster.now)
    (state,) = samples(cluster.operator.stems, "stem_state")
    identity = {"stem_namespace": NAMESPACE, "stem": STEM, "stem_kind": entry.kind, "stem_release": entry.release}
    assert state.labels == identity | {"state": entry.status.state, "reason": entry.status.reason}
    cluster.operator = cluster.replica()
    cluster.step()
    assert told(cluster.operator) == expected


def test_the_age_of_a_run_grows_without_a_pass(cluster):
    cluster.now = reading.now()
    cluster.wait(-600)
    managed(cluster)
    (age,) = samples(cluster.operator.stems, "stem_run_age_seconds")
    assert 600 <= age.value < 900


def test_a_replica_that_no_longer_leads_reports_no_stem(cluster):
    managed(cluster, 1)
    assert told(cluster.operator)
    cluster.operator.is_leading = False
    assert told(cluster.operator) == {}


def test_a_failure_goes_with_its_resource_though_the_ledger_stays(cluster):
    managed(cluster, 1)
    cluster.delete(MANAGED_JOB, STEM)
    cluster.settle()
    assert (cluster.states, told(cluster.operator)) == (["failed"], {})


def test_a_hook_goes_with_its_ledger(cluster):
    delegated_hook_that_is_gone(cluster)
    cluster.settle()
    cluster.operator = cluster.replica()
    cluster.step()
    assert told(cluster.operator)
    cluster.delete(CONFIG_MAP, KEY.ledger)
    cluster.settle()
    assert told(cluster.operator) == {}


def test_other_peoples_jobs_have_no_series(cluster):
    cluster.create(JOB, plain())
    cluster.settle()
    assert (len(cluster.ran), told(cluster.operator)) == (1, {})


def test_a_stem_is_reported_while_its_writes_fail(cluster):
    managed(cluster)
    cluster.finish(1)
    cluster.refuse("PUT", MANAGED_JOB, Refuse(500), "status")
    cluster.step()
    assert (cluster.status.state, told(cluster.operator)["state"]) == ("running", "failed")


def test_a_rendered_cron_job_is_reported_until_it_is_deleted(cluster):
    stamp = {"labels": {keys.STEM: STEM}, "annotations": {keys.STEM: STEM, keys.HASH: "h1"}}
    spec = {"schedule": HOURLY, "jobTemplate": {"metadata": stamp, "spec": plain()["spec"]}}
    cluster.create(CRON_JOB, {"metadata": stamp | {"name": STEM}, "spec": spec})
    cluster.fire()
    cluster.run_controllers()
    cluster.finish(1)

    def after_a_pass() -> dict[str, Any]:
        cluster.operator.sync()
        cluster.operator.run_pass(Key(NAMESPACE, f"jobledger-cron.{STEM}"))
        return told(cluster.operator)

    assert after_a_pass() == FAILED | {"kind": "CronJob", "installed": 1, "next_run": 3600}
    cluster.delete(CRON_JOB, STEM)
    assert after_a_pass() == {}


@pytest.mark.parametrize(
    ("limit", "kept", "left_out"),
    [
        (0, [], (2, 2)),
        (1, ["d"], (2, 1)),
        (2, ["c", "d"], (2, 0)),
        (3, ["a", "c", "d"], (1, 0)),
        (4, [*"abcd"], (0, 0)),
    ],
)
def test_past_the_bound_the_stems_in_trouble_keep_their_series(cluster, monkeypatch, limit, kept, left_out):
    monkeypatch.setattr("tests.operator.cluster.DEFAULT_LIMIT", limit)
    operator = cluster.replica()
    for name, ended in {"b": "Complete", "a": "Complete", "c": "", "d": "BackoffLimitExceeded"}.items():
        cluster.patch(JOB, cluster.create(JOB, job(name=name))["metadata"]["name"], job(ended), "status")
        operator.sync()
        operator.run_pass(Key(NAMESPACE, f"jobledger.{name}"))
    stems = {sample.labels.get("stem") for family in operator.stems.collect() for sample in family.samples}
    assert sorted(stems - {None}) == kept
    found = {sample.labels["at_rest"]: sample.value for sample in samples(operator.stems, "stems_left_out")}
    assert (found["true"], found["false"]) == left_out


@pytest.mark.parametrize("begin", [managed, lambda cluster: cluster.ask(hook())], ids=["managed", "delegated"])
def test_a_cancellation_is_told_from_other_failures_and_ends_once_resolved(cluster, begin):
    def failures_after(command: Cancel | Resolve) -> list[str]:
        (entry,) = entries(listing.list_all(cluster.server.client(), NAMESPACE), cluster.now)
        changed = command.decide(entry, cluster.now).update.change(cluster.ledger)
        cluster.put(CONFIG_MAP, config_map(changed, STEM))
        cluster.settle()
        if cluster.live_pods:  # Kubernetes stops it, for its deadline.
            cluster.end(143)
        return [each.labels["reason"] for each in samples(cluster.operator.stems, "stem_failure_timestamp_seconds")]

    begin(cluster)
    cluster.settle()
    assert failures_after(Cancel(Asker("ann"))) == ["Cancelled"]
    assert failures_after(Resolve(Asker("ann"))) == []


def ended(state: str) -> float:
    return REGISTRY.get_sample_value("jobledger_runs_ended_total", {"state": state})


def test_an_adoption_is_not_counted_again_at_each_write(cluster):
    cluster.create(CONFIG_MAP, config_map(with_adoption(Ledger(), "a", cluster.now), STEM))
    before = ended("skipped")
    managed(cluster)
    managed(cluster, 0, "b")
    assert (cluster.states, ended("skipped") - before) == (["skipped", "skipped", "completed"], 1)


def test_a_run_is_not_counted_again_when_its_ledger_is_rebuilt(cluster):
    before = ended("completed")
    managed(cluster, 0)
    cluster.delete(CONFIG_MAP, KEY.ledger)
    cluster.settle()
    assert (cluster.states, ended("completed") - before) == (["completed"], 1)
