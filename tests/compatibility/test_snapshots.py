"""What each version has left in users' clusters opens whole, and nothing in it runs again.

**Never edit a snapshot.** If one fails here, the change would break an upgrade.
"""

import json
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from pydantic_core import to_jsonable_python

import jobledger
from jobledger.core import keys
from jobledger.core.ansible.record import AWX, PodRecord
from jobledger.core.engine.actions import WriteStatus
from jobledger.core.engine.decide import decide
from jobledger.core.engine.launching import run_job
from jobledger.core.identity import names
from jobledger.core.ledger import codec
from jobledger.core.manifest.tree import Tree, mapping, text, walk
from jobledger.core.models import updated
from jobledger.core.resources import Resource
from jobledger.core.views import entries, prune
from jobledger.operator import crds
from jobledger.operator.cache import Cache
from jobledger.operator.queue import Key, Queue
from tests.awx.cluster import AnsibleModel
from tests.engine.model import STEM, Model

FILES = sorted(Path(__file__).parent.glob("snapshots/*/*.json"))
NEWER = str(int(codec.FORMAT) + 1)
RESOURCES = ("ManagedJob", "AnsibleJob")


def snapshots(holding: str = "") -> pytest.MarkDecorator:
    files = [file for file in FILES if holding in file.read_text()]
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}/{file.stem}")


def stored(file: Path, *kinds: str, name: str = "") -> list[Tree]:
    objects = json.loads(file.read_text())["objects"]
    return [each for each in objects if each["kind"] in kinds and name in ("", each["metadata"]["name"])]


def lost(before: Any, after: Any) -> list[tuple]:
    """The values that did not come through. A later version may add others."""
    kept = dict(walk(after))
    return [
        (path, value) for path, value in walk(before) if not isinstance(value, dict | list) and kept.get(path) != value
    ]


@cache
def validator(kind: str) -> jsonschema.Draft4Validator:
    """It refuses the fields that the API server would drop."""
    crd = {"ManagedJob": crds.managed_job, "AnsibleJob": crds.ansible_job}[kind]()
    (version,) = (each for each in crd["spec"]["versions"] if each["name"] == "v1alpha1" and each["served"])
    schema = version["schema"]["openAPIV3Schema"]
    for _, node in list(walk(schema)):
        if isinstance(node, dict) and "properties" in node and not node.get("x-kubernetes-preserve-unknown-fields"):
            node["additionalProperties"] = False
    schema["properties"] |= {"apiVersion": {}, "kind": {}, "metadata": {}}
    return jsonschema.Draft4Validator(schema)


@snapshots()
def test_the_ledger_opens_whole(file):
    (config_map,) = stored(file, "ConfigMap", name=names.ledger_name(STEM))
    ledger = codec.parse(config_map)

    def opened(data: Tree) -> Tree:
        return {key: json.loads(value) if key.endswith(".json") else value for key, value in data.items()}

    assert lost(opened(config_map["data"]), opened(codec.data_of(ledger))) == []
    # A field that was renamed would come through as an unknown one.
    parts = [*ledger.runs, *(attempt for run in ledger.runs for attempt in run.attempts)]
    assert [*ledger.model_extra, *(name for part in parts for name in part.model_extra)] == []


@snapshots(names.record_name(STEM))
def test_the_record_still_gives_the_status(file):
    model = upgraded(file)
    if AWX in (record := PodRecord.parse(model.record)).data:
        assert lost(json.loads(record.data[AWX]), to_jsonable_python(record.all_progress, by_alias=True)) == []
    status = model.resource["status"]
    told = {name: status.pop(name) for name in list(status) if name.startswith(("ansible", "host"))}
    model.settle()
    assert told
    assert lost(told, model.status.as_json()) == []


@snapshots(keys.API_VERSION)
def test_the_resource_opens_whole_and_fits_the_crd(file):
    (tree,) = stored(file, *RESOURCES)
    resource = Resource.parse(tree)
    assert (resource.problem, resource.hash) == ("", tree["status"]["hash"])
    assert lost(tree["status"], resource.status.as_json()) == []
    assert [error.message for error in validator(tree["kind"]).iter_errors(tree)] == []


@snapshots(keys.ORDINAL)
def test_the_operator_knows_its_runs_by_the_same_names(file):
    """Otherwise a restore, or a launch that an upgrade interrupts, would run again."""
    observed = upgraded(file).view().observed
    assert observed.resource.epoch == observed.ledger.epoch != ""
    derived = {
        (
            text(run_job.held_job(observed.resource, observed.spec, run, observed), "metadata", "name"),
            run.epoch,
            run.ordinal,
        )
        for run in observed.ledger.runs
        if run.job
    }
    assert derived == {(job.meta.name, job.epoch, job.ordinal) for job in observed.jobs if not job.is_stand_in}


@snapshots('"emitted"')
def test_the_same_source_gives_the_same_names_and_templates(file):
    def identities(stream: str) -> list[tuple]:
        def identity(each: Tree) -> tuple:
            # A hook is created anew at each deploy, so its template may change.
            is_hook = keys.HELM_HOOK in mapping(each, "metadata", "annotations")
            version = text(each, "metadata", "annotations", keys.HASH)
            return each["kind"], each["metadata"]["name"], version, None if is_hook else each["spec"]

        document = json.loads(stream)
        objects = document.get("items", [document])
        return [identity(each) for each in objects if each["kind"] in ("Job", "ManagedJob")]

    snapshot = json.loads(file.read_text())
    emitted = jobledger.render(json.dumps(snapshot["source"]), **snapshot["options"])
    assert identities(emitted) == identities(snapshot["emitted"]) != []


def upgraded(file: Path) -> AnsibleModel:
    """The engine's model of that cluster, ten minutes later, under another image. It serves either kind."""

    def one(*kinds: str, name: str = "") -> Tree | None:
        return next(iter(stored(file, *kinds, name=name)), None)

    ledger = one("ConfigMap", name=names.ledger_name(STEM))
    model = AnsibleModel(
        resource=one(*RESOURCES),
        config_map=ledger,
        record=one("ConfigMap", name=names.record_name(STEM)),
        cron_job=one("CronJob"),
        jobs={each["metadata"]["name"]: each for each in stored(file, "Job")},
        pods={each["metadata"]["ownerReferences"][0]["uid"]: each for each in stored(file, "Pod")},
        now=datetime.fromisoformat(ledger["metadata"]["creationTimestamp"]),
    )
    model.wait(600)
    return model


@snapshots()
def test_a_later_operator_runs_nothing_again(file, monkeypatch):
    monkeypatch.setattr(run_job, "__version__", "9.8.7")
    model = upgraded(file)
    before = deepcopy(model)
    model.settle()
    assert (model.ran, model.jobs) == ([], before.jobs)
    assert updated(model.ledger, logs=()) == before.ledger  # A failed pod that is still there has its log stored.
    assert text(model.cron_job, "metadata", "uid") == text(before.cron_job, "metadata", "uid")
    if model.resource:
        assert (model.status.state, model.status.hash) == (before.status.state, before.status.hash)


@snapshots(keys.API_VERSION)
def test_a_later_operator_carries_on(file):
    """It runs what was still owed, and only that."""
    model = upgraded(file)
    owed = [model.status.hash] if file.stem in ("queued", "series") else []
    model.wait(3600)
    model.settle()
    while model.live_pods:
        Model.finish(model)
        model.settle()
    assert model.ran == owed
    assert model.status.state == {"failed": "failed", "managed-mode": "skipped"}.get(file.stem, "completed")


@snapshots()
def test_a_ledger_in_a_newer_format_is_left_alone(file):
    model = upgraded(file)
    model.config_map["data"]["format"] = NEWER
    if model.resource:
        model.resource["spec"]["rerun"] = "a change that would run"
    key = Key("shop", names.ledger_name(STEM))
    observed = Cache(None, Queue()).observed_with(key, [model.resource] if model.resource else [], model.config_map)
    seen = upgraded(file).view().observed
    steps = decide(
        replace(observed, jobs=seen.jobs, pods=seen.pods, record=seen.record, cron_job=seen.cron_job), model.now
    )
    assert [type(step) for step in steps] == [WriteStatus] * bool(model.resource)
    assert all(step.status.message.endswith("; upgrade jobledger") for step in steps)


@snapshots()
def test_prune_spares_a_ledger_in_a_newer_format(file):
    def is_pruned(config_map: Tree) -> bool:
        (entry,) = entries.entries(entries.Listing(ledgers=[config_map]), model.now)
        return prune.is_orphaned(entry)

    model = upgraded(file)
    assert is_pruned(model.config_map)
    assert not is_pruned(model.config_map | {"data": model.config_map["data"] | {"format": NEWER}})
