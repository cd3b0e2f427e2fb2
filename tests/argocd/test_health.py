"""The shipped health checks, run by Argo CD's own interpreter."""

import re
import shutil

import pytest
import yaml

from tests.live.argocd import shipped_settings
from tests.live.harness import run
from tests.render.support import resource, table

pytestmark = pytest.mark.skipif(not shutil.which("argocd"), reason="needs argocd; run ci/setup")

UNSEEN = ("Progressing", "waiting for jobledger's operator to see this version")
URL = "https://awx.example.com/#/jobs/playbook/7"


@pytest.fixture
def health(tmp_path):
    def judge(kind, api, status):
        subject = resource(kind, "migrate", api, metadata={"generation": 2}) | ({"status": status} if status else {})
        settings = resource("ConfigMap", "argocd-cm", data=shipped_settings())
        for name, content in (("subject", subject), ("settings", settings)):
            (tmp_path / name).write_text(yaml.safe_dump(content))
        command = ("argocd", "admin", "settings", "resource-overrides", "health", tmp_path / "subject")
        said = run(*command, "--argocd-cm-path", tmp_path / "settings").stdout
        verdict = re.fullmatch(r"STATUS: (.*)\nMESSAGE: (.*)\n", said)
        assert verdict, said
        return verdict.groups()

    return judge


def status(holds, **fields):
    conditions = [{"type": kind, "status": str(kind == holds)} for kind in ("Ready", "Reconciling", "Stalled")]
    return {"observedGeneration": 2, "message": "words", "conditions": conditions} | fields


@pytest.mark.parametrize("kind", ["ManagedJob", "AnsibleJob"])
@table(
    "given, expected",
    {
        "no status": (None, UNSEEN),
        "the default status": ({"observedGeneration": -1}, UNSEEN),
        "an earlier success": (status("Ready", observedGeneration=1), UNSEEN),
        "an earlier failure": (status("Stalled", observedGeneration=1), UNSEEN),
        "no conditions": ({"observedGeneration": 2, "state": "pending"}, ("Progressing", "pending")),
        "at work": (status("Reconciling"), ("Progressing", "words")),
        "done": (status("Ready", reason="Completed"), ("Healthy", "words")),
        "failed": (status("Stalled", reason="OOMKilled"), ("Degraded", "OOMKilled: words")),
    },
)
def test_a_resource(health, kind, given, expected):
    assert health(kind, "jobledger.dev/v1alpha1", given) == expected


@table(
    "result, message",
    {"a link": ({"url": URL}, f"words ({URL})"), "an empty one": ({"url": ""}, "words"), "none": ({}, "words")},
)
def test_an_ansible_job_links_to_its_result(health, result, message):
    given = status("Stalled", ansibleJobResult=result)
    assert health("AnsibleJob", "jobledger.dev/v1alpha1", given) == ("Degraded", message)


@table(
    "conditions, expected",
    {
        "new": ({}, ("Progressing", "")),
        "held": ({"Suspended": "True"}, ("Suspended", "Suspended")),
        "resumed": ({"Suspended": "False"}, ("Progressing", "")),
        "about to fail": ({"FailureTarget": "True"}, ("Progressing", "")),
        "failed": ({"Failed": "True", "Suspended": "False"}, ("Degraded", "Failed")),
        "completed, then sealed": ({"Complete": "True", "Suspended": "True"}, ("Healthy", "Complete")),
    },
)
def test_a_job(health, conditions, expected):
    given = [{"type": kind, "status": value, "message": kind} for kind, value in conditions.items()]
    assert health("Job", "batch/v1", {"conditions": given} if given else None) == expected
