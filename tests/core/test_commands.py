"""What `rerun` asks for, what `prune` spares, and what `plan` says of a difference."""

import pytest

from jobledger.core.cluster.objects import Job
from jobledger.core.deploys import forecast
from jobledger.core.deploys.forecast import Forecast
from jobledger.core.engine.commands import with_rerun
from jobledger.core.identity import differences
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.models import updated
from jobledger.core.views import entries
from jobledger.core.views.prune import superseded_jobs
from tests.core.live_objects import at, job

FAILED = "BackoffLimitExceeded"
B, C, D = (f"migrate-{letter * 5}" for letter in "bcd")


def test_a_rerun_is_asked_for_once():
    failed = Ledger(epoch="e").enqueue(Run(hash="h1", uid="u", state=State.FAILED, created_at=at(0)))
    asked = with_rerun(failed, 1, at(1))
    assert [(run.state, run.forced) for run in asked.runs] == [(State.FAILED, False), (State.PENDING, True)]
    assert with_rerun(asked, 1, at(2)) == asked
    launched = asked.record(updated(asked.current, uid="v", state=State.RUNNING))
    assert with_rerun(launched, 2, at(3)) == launched


def version(name, ended, second):
    annotations = {"jobledger.dev/hash": "h1", "jobledger.dev/stem": "migrate"}
    return job(ended, name=name, meta={"annotations": annotations, "creationTimestamp": at(second).isoformat()})


@pytest.mark.parametrize(
    ("jobs", "deployed", "removed"),
    [
        pytest.param([("a", "Complete", 0), ("b", FAILED, 1), ("c", "Complete", 2)], ["c"], ["a", "b"], id="followed"),
        pytest.param([("a", "Complete", 0), ("b", FAILED, 1), ("c", "Complete", 2)], [], [], id="any may be current"),
        pytest.param([("a", "", 0), ("b", "Complete", 1)], ["b"], [], id="unfinished"),
        pytest.param([(B, "Complete", 0), (C, FAILED, 1), (D, "Complete", 2)], [], [B, C], id="generated names"),
        pytest.param([(B, "Complete", 0), (C, FAILED, 1)], [], [], id="the last to complete"),
        pytest.param([(B, "Complete", 0), (C, "Complete", 0)], [], [], id="in the same second"),
        pytest.param([("a", "Complete", 0), ("b", "Complete", 1)], ["a"], ["b"], id="reverted"),
        pytest.param([("a", "Complete", 0), ("b", "Complete", 1)], ["migrate"], [], id="unrendered manifests"),
    ],
)
def test_superseded_jobs(jobs, deployed, removed):
    [entry] = entries.entries(entries.Listing(jobs=[version(*each) for each in jobs]), at(60))
    assert [each.meta.name for each in superseded_jobs(entry, deployed)] == removed


@pytest.mark.parametrize(("name", "removed"), [("migrate-3f9c2a7-presync-1700000000", 1), ("migrate-h1", 0)])
def test_an_older_hook_goes_unless_it_was_rendered_as_a_plain_job(name, removed):
    hooks = [version(name, "Complete", 0), version("migrate-later", "Complete", 1)]
    for each in hooks:
        each["metadata"]["annotations"]["helm.sh/hook"] = "pre-upgrade"
    [entry] = entries.entries(entries.Listing(jobs=hooks), at(60))
    assert len(list(superseded_jobs(entry))) == removed


def test_entering_managed_mode_warns_of_a_kill_or_a_second_run():
    running, done = Job.parse(job()), Job.parse(job("Complete"))
    assert forecast.of_entering(Forecast("queue", ""), running, prunes=True).action == "replace"
    assert forecast.of_entering(Forecast("queue", ""), running, prunes=False).action == "queue"
    assert forecast.of_entering(Forecast("run", "new"), done, prunes=True).why.endswith("see jobledger adopt")


def spec(word):
    probe = {"httpGet": {"path": f"/{word}", "httpHeaders": [{"name": "Authorization", "value": word}]}}
    container = {"name": "main", "args": [word], "env": [{"name": "A", "value": word}], "livenessProbe": probe}
    volume = {"name": "v", "csi": {"volumeAttributes": {"key": word}}}
    metadata = {"labels": {"a": word}, "annotations": {"b": word}}
    return {"template": {"metadata": metadata, "spec": {"containers": [container], "volumes": [volume]}}}


def test_no_value_is_shown_where_a_password_could_be():
    assert [each.change for each in differences.immutable_differences(spec("hunter2"), spec("hunter3"))] == [
        "changed"
    ] * 7


def test_adoption_overlooks_only_the_names_of_stand_ins():
    def causes(old, new):
        return differences.causes(spec(old), spec(new), "migrate", "migrate", same_references=True)

    assert not causes("job/seed", "job/seed-h0123456789-m")
    assert causes("build-h0123456789", "build-h9876543210")
