"""When a deploy is interrupted, and what a forced one may delete."""

import json

import pytest

from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.deploys.early_stop import ReleaseObject, ReleaseState, WaitFlags, decide, helm_writes
from jobledger.core.deploys.forced_upgrade import stand_ins_in_the_way
from jobledger.core.errors import JobledgerError
from tests.core import live_objects
from tests.core.live_objects import RUNNING, exited, waiting

HASH, FAILED = "h0123456789", "BackoffLimitExceeded"
JOBS, BARE, WATCHER = WaitFlags("legacy", for_jobs=True), WaitFlags("legacy"), WaitFlags("watcher")
ATOMIC = JOBS._replace(undoes=True)


def seen(kind, tree, version="v1"):
    tree = {"apiVersion": version, "kind": kind} | tree
    return ReleaseObject(tree, tree)


def job(ended="", name=f"migrate-{HASH}", release="shop", **spec):
    notes = {"jobledger.dev/hash": HASH, "jobledger.dev/stem": name.removesuffix(f"-{HASH}")}
    meta = {"annotations": notes | {"meta.helm.sh/release-name": release}}
    return seen("Job", live_objects.job(ended, name=name, meta=meta, **spec), "batch/v1")


def stand_in(ended="", **more):
    return job(ended, managedBy="jobledger.dev/operator", **more)


def delegated(name, **options):
    found = job(name=name, managedBy="jobledger.dev/operator")
    pin = json.dumps({"uid": f"{name}-uid", "options": options})
    found.live["metadata"]["annotations"] |= {"jobledger.dev/role": "delegated", "jobledger.dev/pinned": pin}
    return found


def absent(each):
    return each._replace(live=None)


def resource(state, name="migrate", version=HASH, observed=1, **spec):
    conditions = [{"type": "Stalled", "status": str(state == "failed")}]
    status = {"state": state, "hash": version, "observedGeneration": observed, "conditions": conditions}
    return seen("ManagedJob", {"metadata": {"name": name, "generation": 1}, "spec": spec, "status": status})


def gated(kind="Deployment", version=HASH, ready=0, **spec):
    gate = {"name": "jobledger-gate", "command": ["jobledger-gate", f"migrate={version}"]}
    status = {"updatedReplicas": 1, "availableReplicas": ready}
    spec = {"template": {"spec": {"initContainers": [gate]}}} | spec
    return seen(kind, {"metadata": {"name": "web"}, "spec": spec, "status": status})


def rolling(**fields):
    return {"rollingUpdate": fields}


def seed(awaits):
    return job(name="seed", template={"spec": {"initContainers": [{"name": "prepare", "args": [f"job/{awaits}"]}]}})


def seed_pod(main, init):
    tree = live_objects.pod(main, init=init)
    tree["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "seed", "uid": "seed-uid"}]
    return Pod.parse(tree)


def scene(wait_flags, *objects, fresh=(), **more):
    return ReleaseState(
        wait_flags=wait_flags, objects=objects, fresh_failures=[Job.parse(each.live) for each in fresh], **more
    )


def behind(workload, wait_flags=BARE, **more):
    return scene(wait_flags, stand_in(FAILED), resource("failed"), workload, **more)


CONFIG = seen("ConfigMap", {"metadata": {"name": "settings"}})
LAST_HOOK = absent(seen("Pod", {"metadata": {"annotations": {"helm.sh/hook": "post-upgrade"}}}))
IN_INIT, PAST_INIT = seed_pod(waiting("PodInitializing"), RUNNING), seed_pod(RUNNING, exited(0))
SCENES = {
    "interrupt": {
        "a delegated run outlives the rollback": scene(ATOMIC, job(FAILED), delegated("seed")),
        "a Job has failed": scene(JOBS, job(FAILED)),
        "the watcher needs no --wait-for-jobs": scene(WATCHER, job(FAILED)),
        "its TTL has removed it": scene(JOBS, absent(job()), fresh=[job(FAILED)]),
        "a stand-in has just failed": scene(JOBS, stand_in(FAILED), resource("running"), fresh=[stand_in(FAILED)]),
        "a version stays failed": scene(JOBS, stand_in(FAILED), resource("failed")),
        "a gate holds a Deployment": behind(gated(strategy=rolling(maxUnavailable="25%", maxSurge="25%"))),
        "a gate holds a StatefulSet": behind(gated("StatefulSet")),
        "a hook has ended": scene(JOBS, job(FAILED), hooks=[job("Complete", "check"), absent(job(name="later"))]),
        "nothing is undone, so another Job runs on": scene(JOBS, job(FAILED), job(name="seed")),
        "the other Job has ended": scene(ATOMIC, job(FAILED), job("Complete", "seed")),
        "the other Job is suspended": scene(ATOMIC, job(FAILED), job(name="seed", suspend=True)),
        "the other Job only waits": scene(ATOMIC, job(FAILED), seed(f"migrate-{HASH}"), pods=[IN_INIT]),
        "a managed run outlives a rollback": scene(
            ATOMIC, job(FAILED), stand_in(name="seed"), resource("running", "seed")
        ),
        "a wait for Jobs never reaches its hooks": behind(gated(), ATOMIC, hooks=[LAST_HOOK]),
        "a rollback cleans up": scene(ATOMIC._replace(cleans_up=True), job(FAILED)),
        "an install never cleans up": scene(JOBS._replace(cleans_up=True), job(FAILED), is_install=True),
    },
    "spare": {
        "a delegated run would be replaced": scene(ATOMIC, job(FAILED), delegated("seed", **{"on-change": "Replace"})),
        "another Job is about to start": scene(ATOMIC, job(FAILED), job(name="seed")),
        "its init container works": scene(ATOMIC, job(FAILED), seed("other"), pods=[IN_INIT]),
        "it is past its wait": scene(ATOMIC, job(FAILED), seed(f"migrate-{HASH}"), pods=[PAST_INIT]),
        "a run would be replaced": scene(ATOMIC, job(FAILED), resource("running", "seed", onChange="Replace")),
    },
    "leave": {
        "only Helm can clean up": scene(JOBS._replace(cleans_up=True), job(FAILED)),
        "the rollback would let the wait pass": behind(gated(), BARE._replace(undoes=True), hooks=[LAST_HOOK]),
    },
    None: {
        "no --wait": scene(WaitFlags(for_jobs=True), job(FAILED)),
        "no --wait-for-jobs": scene(BARE, job(FAILED)),
        "no completions to wait for": scene(JOBS, job(FAILED, parallelism=2)),
        "it has completed": scene(JOBS, job("Complete")),
        "its pods are still stopping": scene(JOBS, job("FailureTarget")),
        "an older version has failed": scene(JOBS, stand_in(), resource("updating"), fresh=[job(FAILED, "old")]),
        "it was made anew": scene(JOBS, job(), fresh=[job(FAILED)]),
        "one run of a series has failed": scene(WATCHER, stand_in(), resource("failing")),
        "an outdated stand-in": scene(JOBS, stand_in(FAILED), resource("running")),
        "the operator has yet to look": scene(JOBS, stand_in(FAILED), resource("failed", observed=0)),
        "the failure is another version's": scene(JOBS, stand_in(FAILED), resource("failed", version="h1")),
        "an object is yet to be created": scene(JOBS, job(FAILED), absent(CONFIG)),
        "a hook runs": scene(WATCHER, job(FAILED), hooks=[job(name="check")]),
        "a hook's pod runs": scene(WATCHER, job(FAILED), hooks=[seen("Pod", live_objects.pod(RUNNING))]),
        "a gate for another version": behind(gated(version="h1")),
        "a gate that opened earlier": behind(gated(ready=1)),
        "a gate with no pods": behind(gated(replicas=0)),
        "a paused Deployment": behind(gated(paused=True)),
        "every pod may be unavailable": behind(gated(strategy=rolling(maxUnavailable=1))),
        "no surge makes one unavailable": behind(gated(strategy=rolling(maxUnavailable="25%", maxSurge=0))),
        "a StatefulSet that is not rolled": behind(gated("StatefulSet", updateStrategy={"type": "OnDelete"})),
    },
}


@pytest.mark.parametrize(
    ("given", "action"),
    [pytest.param(each, action, id=name) for action, named in SCENES.items() for name, each in named.items()],
)
def test_helm_is_interrupted_only_in_a_wait_that_cannot_pass(given, action):
    decision = decide(given)
    assert (decision and decision.action) == action


@pytest.mark.parametrize(
    ("major", "flags", "wait_flags"),
    [
        (3, {"--wait-for-jobs": "true"}, WaitFlags(for_jobs=True)),
        (3, {"--wait": "false"}, WaitFlags()),
        (3, {"--wait": "true", "--wait-for-jobs": "True"}, JOBS),
        (3, {"--atomic": "true", "--cleanup-on-fail": "1"}, WaitFlags("legacy", undoes=True, cleans_up=True)),
        (4, {"--wait": "true", "--atomic": "false"}, WATCHER),
        (4, {"--wait": "watcher"}, WATCHER),
        (4, {"--wait": "legacy"}, BARE),
        (4, {"--wait": "hookOnly"}, WaitFlags()),
        (4, {"--wait": "hookOnly", "--rollback-on-failure": "true"}, WaitFlags("watcher", undoes=True)),
    ],
)
def test_flags_are_read_as_helm_reads_them(major, flags, wait_flags):
    assert WaitFlags.parse(flags, major) == wait_flags


def test_only_helms_own_writes_show_that_it_is_still_applying():
    def written(**times):
        writes = [{"manager": manager, "time": time} for manager, time in times.items()]
        return helm_writes(scene(JOBS, seen("Service", {"metadata": {"uid": "u", "managedFields": writes}})))

    assert written(helm="1", kubelet="1") == written(helm="1", kubelet="2") != written(helm="2", kubelet="2")


@pytest.mark.parametrize(
    ("found", "retries", "deleted"),
    [
        pytest.param(stand_in("Complete"), False, 1, id="a stand-in"),
        pytest.param(stand_in("Complete", release="other"), False, 0, id="another release's"),
        pytest.param(absent(job()), False, 0, id="a new Job"),
        pytest.param(job("Complete", manualSelector=True), False, 0, id="a Job that states its selector"),
        pytest.param(job(FAILED), True, 0, id="a Job that is to be retried"),
    ],
)
def test_a_forced_upgrade_deletes_only_its_own_stand_ins(found, retries, deleted):
    assert len(stand_ins_in_the_way([found], "shop", retries=retries)) == deleted


@pytest.mark.parametrize(("ended", "retries"), [("Complete", True), ("", True), (FAILED, False)])
def test_a_forced_upgrade_is_refused_over_a_plain_job(ended, retries):
    with pytest.raises(JobledgerError, match=f"would fail on Job migrate-{HASH}"):
        stand_ins_in_the_way([job(ended)], "shop", retries=retries)
