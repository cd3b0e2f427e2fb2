"""The parts of the callback that need no Ansible, and how it is put into a pod."""

import ast
import copy
import json
import sys

import pytest

from ansible_collections.jobledger.playbooks.plugins.plugin_utils import entries, report
from ansible_collections.jobledger.playbooks.plugins.plugin_utils.tally import Tally
from jobledger.core.ansible.callback import FOLDERS, sources, wired
from tests.live.harness import ROOT

PEM = "-----BEGIN PRIVATE KEY-----\n" + "cGxhbnRlZA==\n" * 500 + "-----END PRIVATE KEY-----"


def test_the_sources_are_the_whole_collection_and_need_only_python_3_10_and_ansible():
    files = (ROOT / "hooks/ansible_collections").rglob("*.py")
    assert sources() == {file.name: file.read_text() for file in files}
    for source in sources().values():
        for node in ast.walk(ast.parse(source, feature_version=(3, 10))):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            assert {name.partition(".")[0] for name in names} <= {"ansible", *sys.stdlib_module_names}


def test_its_copy_of_the_masking_is_fresh():
    assert sources()["redact.py"] == (ROOT / "src/jobledger/core/text/redact.py").read_text(), "run ci/generate"


def test_wiring_adds_a_volume_and_its_mounts_and_nothing_else():
    theirs = {"name": "theirs"}
    pod = {"initContainers": [{"env": [theirs]}], "containers": [{"volumeMounts": [theirs]}], "volumes": None}
    written = copy.deepcopy(pod)
    result = wired(pod, "source")
    (volume,) = result["volumes"]
    mounts = [{"name": volume["name"], "mountPath": folder, "readOnly": True} for folder in FOLDERS]
    assert result["initContainers"] == [{"env": [theirs], "volumeMounts": mounts}]
    assert result["containers"] == [{"volumeMounts": [theirs, *mounts]}]
    assert (volume["configMap"]["name"], pod) == ("source", written)


@pytest.mark.parametrize(
    "pod", [{}, {"containers": "x"}, {"containers": [{"volumeMounts": {}}]}, {"containers": [{}], "volumes": "x"}]
)
def test_a_malformed_pod_is_left_alone(pod):
    assert wired(pod, "source") == pod


@pytest.mark.parametrize(
    "output",
    [
        "password=" + "planted" * 200,
        "x" * 990 + " postgres://app:planted-planted-planted@db",
        "password=" + "planted" * 20 + "\n" + "y" * 4000,
        PEM,
        "token\x1b[0m=planted",
        {"nested": [{"db_password": ["planted"]}]},
    ],
    ids=["long", "across the head's cut", "across the tail's cut", "key", "coloured", "structured"],
)
def test_no_cut_uncovers_a_secret(output):
    entry = entries.entry({"status": "Failed", "stdout": output, "msg": output})
    assert "planted" not in json.dumps(entry)
    assert "cGxhbnRlZA" not in json.dumps(entry)
    assert 0 < len(entry["stdout"]) <= 1024 >= len(entry["msg"]) > 0


def test_a_long_loop_keeps_its_failed_items():
    items = [{"status": "Failed" if n == 90 else "Successful", "item": n} for n in range(100)]
    task = entries.entry({"status": "Failed", "items": items})
    assert [each["item"] for each in task["results"]] == [*map(str, range(19)), "90"]
    assert task["truncated"]


def test_a_variable_that_is_too_large_is_left_out():
    task = entries.entry({"status": "Failed", "vars": {"big": ["x"] * 5000, "small": 1}})
    assert task == {"status": "Failed", "vars": {"small": 1}, "truncated": True}


@pytest.mark.parametrize(("job", "pod", "runs"), [("j", "p", 2), ("j", "later", 1), ("other", "p", 1)])
def test_only_runs_in_one_pod_add_up(job, pod, runs):
    stored, tally = report.updated("", Tally(0).as_run(), job="j", pod="p"), Tally(1)
    for _ in range(2):
        stored = report.updated(stored, tally.as_run(), job=job, pod=pod)
    assert len(json.loads(stored)["runs"]) == runs


@pytest.mark.parametrize("stored", ["{", "[]", '{"format":1,"job":"j","pod":"p","runs":[{"id":"x"}]}'])
def test_a_damaged_report_is_replaced(stored):
    run = Tally(0).as_run()
    assert json.loads(report.updated(stored, run, job="j", pod="p"))["runs"] == [run]
