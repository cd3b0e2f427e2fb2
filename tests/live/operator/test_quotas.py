"""A full ResourceQuota is named, and is never full of what the stem's own ended runs have left."""

import json

import pytest

from tests.live.harness import Namespace, job, wait_for
from tests.live.operator.harness import managed_job, wait_for_state
from tests.live.operator.story import STEM, Version, failed, ok

A, B, C = Version("A"), Version("B", "two"), Version("C", "three")
under_helm3 = pytest.mark.parametrize("helm", [3], indirect=True)


def limit(ns: Namespace, resource: str, most: int) -> None:
    """Returns once it is the only quota, and in force."""
    hard = {resource: str(most)}
    ns.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "all"}, "spec": {"hard": hard}})
    wait_for(
        lambda: ns.get("resourcequota", "all")["status"],
        until=lambda now: now["hard"] == hard and resource in now["used"],
    )


def wait_for_use(ns: Namespace, resource: str, count: int) -> None:
    wait_for(lambda: ns.get("resourcequota", "all")["status"]["used"][resource], until=lambda used: used == str(count))


@pytest.mark.parametrize(
    ("resource", "state"),
    [("count/jobs.batch", "error"), ("configmaps", "error"), ("pods", "failing"), ("requests.cpu", "failing")],
)
def test_a_full_quota_is_named_until_there_is_room(delegated, resource, state):
    def told() -> str:
        events = [each for each in ns.items("events") if each["involvedObject"]["name"] == "delegated"]
        return json.dumps([ns.get("job", "delegated")["status"], events])

    ns, asks = delegated, {"requests": {"cpu": "10m"}}
    limit(ns, resource, int(resource == "count/jobs.batch"))  # Room for the delegated Job itself.
    managed = managed_job("managed", "true")
    managed["spec"]["jobTemplate"]["spec"] = job("managed", "true", resources=asks)["spec"]
    ns.apply(job("delegated", "true", resources=asks), managed)
    words = f"exceeded quota: all, requested: {resource}="
    status = wait_for_state(ns, "managed", state)
    assert words in status["message"]
    assert ("k8sJob" in status) == (state == "failing")
    wait_for(told, until=lambda said: words in said)
    ns.kubectl("delete", "quota", "all")
    wait_for_state(ns, "managed", "completed")


@pytest.mark.parametrize("resource", ["count/jobs.batch", "count/pods"])
def test_a_managed_job_runs_on_with_room_for_one(ns, operator, executions, resource):
    limit(ns, resource, 1)
    for version in "ab":
        ns.apply(managed_job(STEM, executions.command(version), executions=executions))
        wait_for_state(ns, STEM, "completed")
    assert executions.lines() == ["a", "b"]


@under_helm3
def test_a_release_deploys_on_with_room_for_one_run_and_its_configuration(operator, story, ns):
    limit(ns, "count/jobs.batch", 2)
    story.fails(A)
    wait_for_use(ns, "count/jobs.batch", 1)
    story.passes(B)

    # What is there but for a snapshot, so that the next has room only without A's stored log.
    wait_for(lambda: ns.names("configmaps", "jobledger.dev/snapshot"), until=lambda names: len(names) == 1)
    limit(ns, "configmaps", len(ns.names("configmaps")) - 1)
    story.passes(C)
    assert story.runs() == [failed(A), ok(B), ok(C)]
    assert ns.names("configmaps", "jobledger.dev/log") == []


@under_helm3
def test_and_when_the_quota_has_become_full_since(operator, story, ns):
    """It is filled by lowering it. Kubernetes miscounts for minutes if one Job goes just as another is created."""
    limit(ns, "count/jobs.batch", 100)
    story.passes(A)
    ns.apply(*(job(f"other-{number}", "true") for number in range(4)))
    wait_for_use(ns, "count/jobs.batch", 6)
    limit(ns, "count/jobs.batch", 6)
    wait_for_use(ns, "count/jobs.batch", 5)
    story.passes(B)
    assert story.runs() == [ok(A), ok(B)]


@under_helm3
def test_a_hook_deploys_on_with_room_for_itself_and_its_copy(hook_story, ns):
    limit(ns, "count/jobs.batch", 2)
    hook_story.passes(A)
    wait_for_use(ns, "count/jobs.batch", 1)
    hook_story.passes(B)
    assert hook_story.runs() == [ok(A), ok(B)]
