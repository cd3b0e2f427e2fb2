"""AWX's own client against the test server, so that the runner is not only tested against our reading of the API."""

import json
import os
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ci.provision.cache import CACHE
from tests.awx.api import ADMIN_TOKEN, READ_ONLY_TOKEN, TOKEN
from tests.awx.server import Certificate, Server, serving

_PRELUDE = """
import json, os
from awxkit import api, config

config.base_url, config.assume_untrusted = os.environ["HOST"], False

def log_in(token):
    root = api.Api()
    root.connection.login(token=token)
    return root.get().available_versions.v2.get()

def refusal(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except Exception as error:
        return [type(error).__name__, *error.msg]

def wait(job):
    return job.wait_until_completed(interval=0.01, since_job_created=False)

v2, seen = log_in(os.environ["TOKEN"]), {}
"""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Certificate:
    return Certificate.issue(tmp_path_factory.mktemp("tls"), "127.0.0.1")


@pytest.fixture(params=[False, True], ids=["awx", "gateway"])
def awx(request: pytest.FixtureRequest, certificate: Certificate) -> Iterator[Server]:
    with serving(Server(tls=certificate, gateway=request.param)) as server:
        yield server


def awxkit(awx: Server, certificate: Certificate, script: str) -> Any:
    """What the script has put in `seen`. awxkit does not discover a gateway, and is told its path."""
    env = {
        "PATH": os.defpath,
        "HOST": awx.url,
        "TOKEN": TOKEN,
        "REQUESTS_CA_BUNDLE": str(certificate.path),
        "AWXKIT_API_BASE_PATH": awx.api.root.removesuffix("v2/"),
    }
    program = f"{_PRELUDE}{textwrap.dedent(script)}\nprint(json.dumps(seen))"
    python: Path = CACHE / "peers/awxkit/bin/python"
    done = subprocess.run([python, "-c", program], env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_it_finds_launches_and_follows_each_kind_of_template(awx, certificate):
    hosts = {f"web{index}": {"ok": 1, "changed": index % 2} for index in range(30)}
    deploy = awx.api.add("Deploy", asks=("variables",), course=("running", "successful"), lag=2, hosts=hosts)
    awx.api.add("Deploy", organization="Dev")
    awx.api.add("Sliced", slices=2)
    awx.api.add("Release", workflow=True, nodes=(deploy, "workflow_approval", ""), course=("running", "failed"))
    script = """
        seen["me"] = v2.me.get().results[0].id
        seen["namesakes"] = v2.job_templates.get(name="Deploy").count
        (deploy,) = v2.job_templates.get(name="Deploy", organization__name="Ops").results
        job = wait(deploy.launch({"extra_vars": {"v": 1}}))
        seen["job"] = [type(job).__name__, job.is_successful, job.elapsed, json.loads(job.extra_vars)]
        first = job.related.job_host_summaries.get()
        seen["pages"] = [len(first.results), len(first.go_to_next().results), first.count]
        seen["ignored"] = deploy.related.launch.post({"limit": "web"}).ignored_fields

        sliced = wait(v2.job_templates.get(name="Sliced").results[0].launch())
        seen["sliced"] = [type(sliced).__name__, sliced.is_sliced_job, sliced.related.workflow_nodes.get().count]

        release = wait(v2.workflow_job_templates.get(name="Release").results[0].launch())
        nodes = release.related.workflow_nodes.get().results
        seen["workflow"] = [release.status, [node.job and node.summary_fields.job.type for node in nodes]]
        rows = v2.unified_jobs.get(id__gt=job.id, launch_type="manual", created_by=5, order_by="-id").results
        seen["later"] = [row.name for row in rows]
    """
    assert awxkit(awx, certificate, script) == {
        "me": 5,
        "namesakes": 2,
        "job": ["Job", True, 4.2, {"v": 1}],
        "pages": [25, 5, 30],
        "ignored": {"limit": "web"},
        "sliced": ["WorkflowJob", True, 2],
        "workflow": ["failed", ["job", "workflow_approval", None]],
        "later": ["Release", "Sliced", "Deploy"],
    }


def test_it_cancels_and_understands_each_refusal(awx, certificate):
    awx.api.add("Endless", course=("running",))
    awx.api.add("Survey", survey=[{"variable": "size", "type": "integer", "required": True}])
    awx.api.add("Release", workflow=True)
    script = f"""
        endless, survey = v2.job_templates.get().results
        job = endless.launch()
        seen["canceled"] = wait(job.cancel()).status
        seen["canceled again"] = refusal(job.related.cancel.post)
        seen["missing answer"] = refusal(survey.launch)
        seen["wrong type"] = refusal(survey.launch, dict(extra_vars=dict(size="3")))
        seen["workflow prompt"] = refusal(v2.workflow_job_templates.get().results[0].launch, dict(limit="web"))
        seen["secret filter"] = refusal(v2.jobs.get, extra_vars__contains="x")
        seen["as an admin"] = refusal(log_in("{ADMIN_TOKEN}").jobs.get().results[0].related.cancel.post)
        seen["read only"] = refusal(log_in("{READ_ONLY_TOKEN}").job_templates.get().results[0].launch)
        seen["bad token"] = refusal(log_in("wrong").me.get)
    """
    assert awxkit(awx, certificate, script) == {
        "canceled": "canceled",
        "canceled again": ["Forbidden", "detail"],
        "missing answer": ["BadRequest", "variables_needed_to_start"],
        "wrong type": ["BadRequest", "variables_needed_to_start"],
        "workflow prompt": ["BadRequest", "limit"],
        "secret filter": ["Forbidden", "detail"],
        "as an admin": ["MethodNotAllowed", "detail"],
        "read only": ["Forbidden", "detail"],
        "bad token": ["Unauthorized", "detail"],
    }
    assert [job.template.name for job in awx.api.launches()] == ["Endless"]
