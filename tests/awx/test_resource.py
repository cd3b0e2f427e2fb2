"""An AnsibleJob's spec, what the engine launches for it, and its status as other tools read it."""

import json
import re

import pytest

from jobledger.core import keys
from jobledger.core.ansible.request import Request
from jobledger.core.resources import Resource
from jobledger.core.resources.ansible_spec import AnsibleSpec
from jobledger.core.resources.spec import Policies
from tests.awx.cluster import play
from tests.awx.rig import VALUE
from tests.conftest import ROOT
from tests.render.support import table

BASE = {"connection_secret": "awx", "job_template_name": "Deploy"}
QUEUE, REPLACE = {"onChange": "Queue"}, {"onChange": "Replace"}


def parsed(**spec: object) -> Resource:
    return Resource.parse({"kind": "AnsibleJob", "metadata": {"name": "deploy"}, "spec": BASE | spec})


def template(**spec: object) -> dict:
    return parsed(**spec).spec.job_template.spec["template"]


@table(
    "spec, problem",
    {
        "no Secret": ({"connection_secret": ""}, "set connection_secret"),
        "no template": ({"job_template_name": ""}, "set job_template_name or workflow_template_name"),
        "too many variables": ({"extra_vars": {"v": VALUE * 20000}}, "more than 240 KiB of extra_vars"),
        "variables that are no map": ({"extra_vars": VALUE}, "spec.extra_vars"),
        "a proxy with a password": ({"proxy": f"http://me:{VALUE}@proxy"}, "spec.proxy"),
        "a deadline without a unit": ({"deadline": "90"}, "spec.deadline"),
        "a timeout that is no number": ({"request_timeout": "soon"}, "spec.request_timeout"),
    },
)
def test_an_invalid_spec_names_the_field_and_no_value(spec, problem):
    found = parsed(**spec).problem
    assert problem in found
    assert VALUE not in found


@table(
    "spec, secret",
    {
        "the alias": ({"connection_secret": "", "tower_auth_secret": "old"}, "old"),
        "both": ({"tower_auth_secret": "old"}, "awx"),
    },
)
def test_which_secret_is_mounted(spec, secret):
    sources = template(**spec)["spec"]["volumes"][0]["projected"]["sources"]
    assert {each["secret"]["name"] for each in sources if "secret" in each} == {secret}


@table(
    "spec, image",
    {
        "one's own": ({"runner_image": "localhost/mine", "runner_version": "2"}, "localhost/mine:2"),
        "no version": ({"runner_image": "localhost/mine"}, "localhost/ours"),
        "the predecessor's": ({"runner_image": "x/awx-resource-runner", "runner_version": "2"}, "localhost/ours"),
    },
)
def test_the_runners_image(spec, image):
    (job,) = play("a", **spec).jobs.values()
    assert job["spec"]["template"]["spec"]["containers"][0]["image"] == image


def test_the_runner_is_handed_the_request_unchanged():
    variables = {"none": None, "empty": {}, "text": "$(HOME) é \U0001f600\n", "big": 2**60, "no": False}
    spec = {"extra_vars": variables, "verify_ssl": False, "request_timeout": "5", "deadline": "1h", "limit": "a"}
    handed = Request.model_validate_json(template(**spec)["metadata"]["annotations"][keys.REQUEST])
    assert handed == Request(**BASE | spec)


def test_only_what_is_launched_makes_a_version():
    first = parsed(extra_vars={"a": 1, "b": 2}).hash
    assert first == "ha2eab11112"
    cosmetic = {"connection_secret": "other", "job_ttl": 1, "verify_ssl": False, "deadline": "1h", "limit": ""}
    assert parsed(extra_vars={"b": 2, "a": 1}, **cosmetic).hash == first
    assert first not in (
        parsed(extra_vars={"a": 1, "b": "2"}).hash,
        parsed(extra_vars={"a": 1, "b": 2}, limit="a").hash,
    )


def test_every_field_is_documented():
    page = (ROOT / "docs/ansiblejob.md").read_text()
    fields = [name for name in AnsibleSpec.model_fields if name not in Policies.model_fields]
    assert [name for name in fields if f"`{name}`" not in page] == []
    assert re.findall(r"(?s)```yaml\n(.*?)```", page)[0] == (ROOT / "examples/ansiblejob/deploy.yaml").read_text()


@table(
    "spec, story, done, state, result",
    {
        "before the launch": ({}, "a", "", "running", "pending"),
        "while it runs": ({}, "a post", "launch", "running", "running"),
        "a success": ({}, "a ok", "launch", "completed", "successful"),
        "a failure": ({}, "a fail", "launch", "failed", "failed"),
        "a failed launch": ({}, "a refuse", "", "failed", "error"),
        "a runner that keeps dying": ({}, "a post crash", "launch", "failed", "error"),
        "a deleted Job": ({}, "a post delete-job", "launch", "lost", "error"),
        "a dependency": ({}, "a:after", "", "waiting", None),
        "a quota": ({}, "quota a", "", "error", None),
        "the TTL": ({}, "a ok expire a", "launch", "completed", "successful"),
        "a deleted record": ({}, "a fail expire delete-record a", "launch", "failed", "failed"),
        "a deleted ledger": ({}, "a ok expire delete-ledger a", "launch", "completed", "successful"),
        "an edit while it runs": ({}, "a post b", "launch", "updating", "running"),
        "an edit after a success": ({}, "a ok b", "launch", "skipped", "successful"),
        "an edit after a failure": ({}, "a fail b", "launch", "failed", "failed"),
        "an edit after a failed launch": ({}, "a refuse b", "", "failed", "error"),
        "a queued edit": (QUEUE, "a post b", "launch", "updating", None),
        "a queued edit's turn": (QUEUE, "a post b ok post", "launch launch", "running", "running"),
        "a rerun hides the old result": ({}, "a ok a+1", "launch", "running", "pending"),
        "a rerun": ({}, "a ok a+1 fail", "launch launch", "failed", "failed"),
        "a reinstall": ({}, "a ok uninstall a ok", "launch launch", "completed", "successful"),
        "a series": ({}, "a:x2 ok hour ok", "launch launch", "completed", "successful"),
        "a label attaches": ({}, "a#7 ok", "7", "completed", "successful"),
        "a label is spent": ({}, "a#7 fail a+1 ok a+2 ok", "7 launch launch", "completed", "successful"),
        "a label is not spent unfound": ({}, "a#7 refuse a+1 ok", "7", "completed", "successful"),
        "a label attaches after a reinstall": ({}, "a#7 ok uninstall a#7 ok", "7 7", "completed", "successful"),
        "a new label attaches": ({}, "a fail #7 a+1 ok", "launch 7", "completed", "successful"),
        "a spent label outlasts the ledger": (
            {},
            "a#7 ok expire delete-ledger a+1 fail",
            "7 launch",
            "failed",
            "failed",
        ),
        "a restored record outlasts the ledger": (
            {},
            "a ok a+1 ok expire orphan-record delete-ledger a+2 post",
            "launch launch launch",
            "running",
            "running",
        ),
    },
)
def test_what_is_launched_and_told(spec, story, done, state, result):
    model = play(story, **spec)
    status = model.status.as_json()
    told = status.get("ansibleJobResult", {})
    assert (model.awx, status["state"], told.get("status")) == (done.split(), state, result)

    has_failed = result in ("failed", "error")
    assert status["isFinished"] == (has_failed or result == "successful")
    assert bool(status.get("error_message")) == has_failed
    # Open Cluster Management's curator stops on this reason, and Argo CD's health check needs a URL.
    assert any(each["reason"] == "Failed" and each["message"] for each in status["conditions"]) == has_failed
    assert not told or (isinstance(told["url"], str) and told["failed"] == has_failed)
    assert "k8sJob" not in status or status["k8sJob"]["env"]["templateName"] in "ab"


def test_an_invalid_spec_is_an_error_to_those_who_read_only_the_result():
    status = play("a", deadline="90").status
    assert (status.reason, status.ansible_job_result.status) == ("InvalidSpec", "error")
    assert "spec.deadline" in status.error_message


def test_a_label_is_not_spent_by_the_resource_that_had_the_name_before():
    model = play("a#7 ok uninstall")
    model.apply("a", deadline="invalid")
    model.label("7")
    model.settle()
    model.apply("a")
    model.settle()
    model.post()
    assert model.awx == ["7", "7"]


def test_the_status_tells_what_the_runner_was_given_and_not_the_edit():
    model = play("a post b ok expire", inventory="Prod", extra_vars={"v": VALUE})
    given = {"secretNamespacedName": "shop/awx", "templateName": "a", "inventory": "Prod", "verifySSL": True}
    assert model.status.k8s_job.env.as_json() == given
    assert model.resource["metadata"]["labels"] == {keys.TOWER_JOB_ID: "101"}
    assert VALUE not in json.dumps([model.resource["status"], model.config_map, model.record])


@table(
    "spec, story, cancels",
    {
        "deleting": ({}, "a post uninstall", False),
        "deleting, if asked": ({"cancel_on_delete": True}, "a post uninstall", True),
        "deleting before the launch": ({"cancel_on_delete": True}, "a uninstall", True),
        "deleting and creating": ({"cancel_on_delete": True}, "a post uninstall&a", True),
        "an edit": ({"cancel_on_delete": True}, "a post b", False),
        "Replace": (REPLACE, "a post b", True),
    },
)
def test_a_runner_is_asked_to_cancel_and_left_to_end(spec, story, cancels):
    model = play(story, **spec)
    assert (model.is_asked_to_cancel, len(model.jobs), len(model.ran)) == (cancels, 1, 1)


def test_replace_deletes_a_runner_that_has_launched_nothing():
    assert play("a b", **REPLACE).jobs == {}


@pytest.mark.parametrize("story", ["a ok uninstall", "a post uninstall ok"])
def test_the_record_goes_with_the_resource_once_the_outcome_is_stored(story):
    model = play(story)
    assert (model.record, model.ledger.runs[-1].message) == (None, "it is successful")
