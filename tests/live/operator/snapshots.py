"""Writes this version's fixtures for tests/compatibility, from what the operator leaves in a real cluster.

It is no test, and pytest runs it only when it is named. See docs/compatibility.md.
"""

import json
import re
from contextlib import ExitStack

import pytest

import jobledger
from tests.ansible.fleet import tallied
from tests.live.harness import IMAGE, ROOT, Object, job, wait_for
from tests.live.hooks import hook
from tests.live.operator.awx import Site, ansible_job
from tests.live.operator.harness import managed_job, wait_for_runs, wait_for_state

FOLDER = ROOT / "tests/compatibility/snapshots" / jobledger.__version__
KINDS = "managedjobs,ansiblejobs,configmaps,cronjobs,jobs,pods"
STEM, ENDLESS = "migrate", "sleep 3600"


@pytest.fixture
def save(operator, ns, request):
    file = FOLDER / f"{'-'.join(re.findall('[a-z]+', request.node.name)[1:])}.json"
    if file.exists():
        pytest.skip(f"{file.name} exists, and a snapshot is never rewritten")

    def write(**deployed: object) -> None:
        operator.catch_up(ns)
        # The callback's code is not stored state: each version provides its own.
        objects = [each for each in ns.items(KINDS) if STEM in each["metadata"]["name"] and not each.get("immutable")]
        FOLDER.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(deployed | {"objects": objects}, indent=1).replace(ns.name, "shop") + "\n")

    return write


def deploy(ns, manifest: Object, **options) -> Object:
    emitted = jobledger.render(json.dumps(manifest), **options)
    ns.apply(emitted)
    return {"source": manifest, "options": options, "emitted": emitted}


def test_default_mode(ns, save):
    deployed = deploy(ns, job(STEM, "echo done"))
    wait_for_runs(ns, STEM, "completed")
    save(**deployed)


def test_recorded_hook(ns, save):
    deployed = deploy(ns, hook(STEM, "echo no such table: café; exit 3"), record=True, image=IMAGE)
    ns.wait_for_job(STEM)
    save(**deployed)


def test_managed_mode(ns, save):
    """Two versions, the second asked for by a token, and then a rollback."""
    for script, token, state in (
        ("echo 1", "a", "completed"),
        ("echo 2", "b", "completed"),
        ("echo 1", "a", "skipped"),
    ):
        deployed = deploy(ns, job(STEM, script), managed=True, rerun=token)
        wait_for_state(ns, STEM, state)
    save(**deployed)


def test_failed(ns, save):
    ns.apply(managed_job(STEM, "echo no such table: café; exit 3"))
    wait_for_state(ns, STEM, "failed")
    save()


def test_queued(ns, save):
    for script, state in ((ENDLESS, "running"), ("true", "updating")):
        ns.apply(managed_job(STEM, script))
        wait_for_state(ns, STEM, state)
    save()


def test_series(ns, save):
    ns.apply(managed_job(STEM, "true", repeat={"period": "1h", "iterations": 2}))
    wait_for_runs(ns, STEM, "completed")
    save()


def test_schedule(ns, save):
    ns.apply(managed_job(STEM, "true", schedule="@yearly", timeZone="Europe/Paris"))
    wait_for(lambda: ns.kubectl("create", "job", f"{STEM}-by-hand", f"--from=cronjob/{STEM}"))
    wait_for_state(ns, STEM, "completed")
    save()


def test_playbook(ns, save):
    ns.apply(managed_job(STEM, ENDLESS, ansibleCallback=True))
    uid = wait_for_state(ns, STEM, "running")["k8sJob"]["uid"]
    play = tallied(uid, 2, 2, lambda host, task: {"status": "Failed" if host and task else "Successful", "msg": "said"})
    ns.kubectl("patch", f"configmap/jobledger-record.{STEM}", "--patch", json.dumps({"data": {"play.json": play}}))
    wait_for(lambda: ns.get("managedjob", STEM)["status"]["hostConfigStatus"])
    save()


@pytest.mark.parametrize("end", ["successful", "running"])
def test_awx(embedded, ns, operator, save, end):
    with ExitStack() as stack:
        site = Site(ns, operator, stack)
        site.serve().api.add(STEM, asks=("variables", "limit"), course=(end,))
        ns.apply(ansible_job(STEM, extra_vars={"version": "1.4.2"}, limit="web"))
        site.wait({STEM: "completed/successful" if end == "successful" else "running/running"})
        save()
