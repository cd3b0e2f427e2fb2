"""What the runner sends, what it refuses to send, and what it says of the job."""

import pytest

from tests.awx import faults
from tests.awx.api import READ_ONLY_TOKEN, Api
from tests.awx.faults import LAUNCH
from tests.awx.model import FINISHED, STARTED, Template
from tests.awx.rig import NOT_LAUNCHED, SUCCESS, UNKNOWN, VALUE, verdict
from tests.render.support import table

EVERYTHING = ("variables", "inventory", "limit", "tags", "skip_tags", "labels")
POLL = r"GET .*/jobs/\d+/$"
IDLE, BUSY = Template("Idle", hosts={"db": {"ok": 1}}), Template("Busy", lag=3)


def question(kind: str, **rules: object) -> dict:
    return {"survey": [{"variable": "db_password", "type": kind, "required": True, **rules}]}


@table(
    "gateway, workflow, page",
    {
        "a job": (False, False, "/#/jobs/playbook/41"),
        "a workflow": (False, True, "/#/jobs/workflow/41"),
        "a job behind the gateway": (True, False, "/execution/jobs/playbook/41/output"),
        "a workflow behind the gateway": (True, True, "/execution/jobs/workflow/41/output"),
    },
)
def test_every_field_reaches_the_job(rig, awx, gateway, workflow, page):
    api = awx.api = Api(gateway=gateway)
    api.largest_page = 1
    name = "Deploy & go? 100% +ü"
    api.add(name, organization="Dev", workflow=workflow)
    api.add(name, workflow=workflow, asks=EVERYTHING, nodes=(BUSY,) * workflow, course=("running", "successful"))
    inventory = [api.add_named("inventories", "Prod", owner) for owner in ("Dev", "Ops")][1]
    labels = [api.add_named("labels", each) for each in ("blue", "green")]
    variables = {"secret": VALUE, "deep": {"list": [1, 2.5, None, True, "$(HOME) {{ x }}"]}}
    texts = {"limit": "web:!db", "job_tags": "a,b", "skip_tags": "c"}
    rig.mount(host=f"{awx.url}/\n")

    which = {"workflow_template_name" if workflow else "job_template_name": name}
    done = rig.run(**which, **texts, organization="Ops", inventory="Prod", labels="blue, green", extra_vars=variables)

    (job,) = api.launches()
    assert job.template.organization == "Ops"
    assert job.fields["extra_vars"].pop("jobledger_launch")
    assert job.fields == texts | {"inventory": inventory, "labels": labels, "extra_vars": variables}
    times = {"started": STARTED, "finished": FINISHED, "elapsed": "4.2"}
    expected = {"status": "successful", "changed": True, "failed": False, "url": awx.url + page}
    assert done.result.as_json() == expected | times


@table(
    "template, fields, sent",
    {
        "nothing": ({}, {}, {}),
        "the template's own limit": ({"defaults": {"limit": "web"}}, {"limit": "web"}, {}),
        "the template's own inventory": ({}, {"inventory": "Default"}, {}),
        "the template's own label": ({"defaults": {"labels": [1]}}, {"labels": "blue"}, {}),
        "the template's own variable": ({"defaults": {"extra_vars": {"v": 1}}}, {"extra_vars": {"v": 1}}, {}),
        "a survey's answer": (
            question("password"),
            {"extra_vars": {"db_password": VALUE}},
            {"extra_vars": {"db_password": VALUE}},
        ),
    },
)
def test_what_needs_no_prompt(rig, awx, template, fields, sent):
    awx.api.add_named("labels", "blue")
    awx.api.add("Deploy", **template)
    assert verdict(rig.run(**fields)) == SUCCESS
    assert [job.fields for job in awx.api.launches()] == [sent]


@table(
    "template, fields, words",
    {
        "an unknown template": ({}, {"job_template_name": "It's \\"}, 'no job template "It\'s \\\\" that'),
        "another organization": ({}, {"organization": "Dev"}, "no job template 'Deploy'"),
        "an ambiguous template": ({}, {"job_template_name": "Twin"}, "organizations (Dev, Ops); set organization"),
        "an unknown inventory": ({}, {"inventory": "inv"}, "no inventory 'inv'"),
        "an ambiguous inventory": ({}, {"inventory": "Twin"}, "(Dev, Lab); rename one"),
        "an unknown label": ({}, {"labels": "a"}, "no label 'a'"),
        "limit": ({}, {"limit": "web"}, "would ignore limit"),
        "another limit": ({"defaults": {"limit": "all"}}, {"limit": "web"}, "would ignore limit"),
        "job_tags": ({"asks": ("skip_tags",)}, {"job_tags": "a"}, "would ignore job_tags"),
        "skip_tags": ({"asks": ("tags",)}, {"skip_tags": "a"}, "would ignore skip_tags"),
        "inventory": ({}, {"inventory": "Prod"}, "would ignore inventory"),
        "labels": ({}, {"labels": "blue"}, "would ignore labels"),
        "a variable": ({}, {"extra_vars": {"api_token": VALUE}}, "the extra_vars api_token (turn on Prompt"),
        "a workflow's limit": ({"workflow": True}, {"workflow_template_name": "Deploy", "limit": "a"}, "ignore limit"),
        "a missing answer": (question("text", default="x"), {}, "survey needs db_password (add that"),
        "an answer of the wrong type": (question("integer"), {"extra_vars": {"db_password": VALUE}}, "of db_password"),
        "an answer that is no choice": (
            question("multiselect", choices=["a"]),
            {"extra_vars": {"db_password": [{"x": f"{VALUE}\n"}]}},
            "refuses the value of db_password",
        ),
        "no inventory": ({"defaults": {"inventory": None}, "asks": ("inventory",)}, {}, "needs an inventory"),
        "a password": ({"passwords": ("ssh_password",)}, {}, "asks for ssh_password (store that"),
        "no right to execute": ({"executable": False}, {}, "HTTP 403"),
    },
)
def test_what_is_not_launched(rig, awx, template, fields, words):
    awx.api.largest_page = 1
    awx.api.add("Deploy", **template)
    awx.api.add_named("labels", "blue")
    awx.api.add_named("inventories", "Prod")
    for owner, other in (("Ops", "Lab"), ("Dev", "Dev")):
        awx.api.add("Twin", organization=owner)
        awx.api.add_named("inventories", "Twin", other)
    done = rig.run(**fields)
    assert (verdict(done), done.result.url, rig.launches) == (NOT_LAUNCHED, "", 0)
    assert words in done.message


@table(
    "files, words",
    {
        "a bad token": ({"token": "planted-but-wrong"}, "HTTP 401"),
        "a read-only token": ({"token": READ_ONLY_TOKEN}, "check the token's scope"),
        "an empty token": ({"token": "\n"}, "token is empty"),
        "a token of two lines": ({"token": "planted\nX-Other: header"}, "no token has"),
        "no host": ({"host": ""}, "not an http or https address"),
        "another scheme": ({"host": "ftp://{}"}, "not an http or https address"),
        "a password in the host": ({"host": "https://admin:planted@{}"}, "holds a user name"),
        "a proxy that is no address": ({"proxy": "me:planted@{}"}, "proxy is not an http or https address"),
        "a bundle that is not PEM": ({"ca.crt": "planted"}, "holds no certificate"),
    },
)
def test_a_bad_secret(rig, awx, files, words):
    awx.api.add("Deploy")
    rig.mount(**{name: content.format(awx.url.removeprefix("http://")) for name, content in files.items()})
    done = rig.run()
    assert (verdict(done), rig.launches, rig.clock.waited) == (NOT_LAUNCHED, 0, 0)
    assert words in done.message


@table(
    "template, outcome, changed",
    {
        "nothing changed": ({"hosts": IDLE.hosts}, SUCCESS, False),
        "summaries lag": ({"lag": 5}, SUCCESS, True),
        "summaries never come": ({"lag": 10**6}, SUCCESS, None),
        "a change on the last page": ({"hosts": {f"h{n}": {"changed": n // 4} for n in range(5)}}, SUCCESS, True),
        "a change on a host that failed": (
            {"course": ("failed",), "hosts": {"db": {"changed": 1, "failures": 1}}},
            ("failed", "AwxJobFailed"),
            True,
        ),
        "an error before the start": ({"course": ("waiting", "error")}, ("error", "AwxJobError"), False),
        "cancelled in AWX": ({"course": ("running", "canceled")}, ("canceled", "Canceled"), True),
        "slices": ({"slices": 3, "lag": 2}, SUCCESS, True),
        "slices that fail": ({"slices": 2, "course": ("failed",)}, ("failed", "AwxJobFailed"), True),
        "an idle workflow": ({"workflow": True, "nodes": (IDLE, "workflow_approval", "")}, SUCCESS, False),
        "a nested workflow": (
            {"workflow": True, "nodes": (IDLE, "project_update", Template("Inner", workflow=True, nodes=(BUSY,)))},
            SUCCESS,
            True,
        ),
    },
)
def test_the_result_describes_the_job(rig, awx, template, outcome, changed):
    awx.api.largest_page = 2
    added = awx.api.add("Deploy", **template)
    done = rig.run(**{f"{'workflow' if added.workflow else 'job'}_template_name": "Deploy"})
    assert (verdict(done), done.result.changed, rig.launches) == (outcome, changed, 1)
    assert done.result.url in done.message


@pytest.mark.parametrize(
    ("first", "second", "launched"), [("successful",) * 2 + (2,), ("successful", "failed", 2), ("failed", "failed", 1)]
)
def test_a_workflow_follows_the_job_templates_success(rig, awx, first, second, launched):
    awx.api.add("Deploy", course=(first,))
    awx.api.add("Release", workflow=True, course=("running", second))
    done = rig.run(job_template_name="Deploy", workflow_template_name="Release")
    assert (done.result.status, done.result.changed, rig.launches) == (second, True, launched)
    assert not any('"successful"' in data["awx.json"] for data in rig.record.history[:-1])


@table(
    "template, outcome",
    {
        "a job": ({"course": ("running", "successful")}, SUCCESS),
        "a failure": ({"course": ("failed",)}, ("failed", "AwxJobFailed")),
        "a workflow": ({"workflow": True}, SUCCESS),
    },
)
def test_attaching_launches_nothing(rig, awx, template, outcome):
    job = awx.api.start(awx.api.add("Deploy", **template))
    done = rig.run(str(job.id), job_template_name="Deploy", workflow_template_name="Deploy")
    assert (verdict(done), done.job.id, awx.received("POST")) == (outcome, job.id, [])


@pytest.mark.parametrize("label", ["999", "latest"])
def test_a_label_that_names_no_job_launches_nothing(rig, awx, label):
    awx.api.start(awx.api.add("Deploy"))
    done = rig.run(label)
    assert (verdict(done), awx.received("POST")) == (NOT_LAUNCHED, [])
    assert f"names job {label}" in done.message


@pytest.mark.parametrize("course", [("running",), ("successful",)])
def test_a_field_that_is_ignored_after_all_is_no_success(rig, awx, course):
    template = awx.api.add("Deploy", asks=("limit", "variables"), course=course)

    def edited_meanwhile(_, serve):
        template.asks = ()
        return serve()

    awx.on(LAUNCH, edited_meanwhile)
    done = rig.run(limit="web", extra_vars={"v": VALUE})
    assert verdict(done) == ("error", "FieldsIgnored")
    assert not awx.api.launches()[0].active


@table(
    "stop, fields, reason",
    {
        "the deadline": (False, {"deadline": "10s"}, "DeadlineExceeded"),
        "the operator": (True, {}, "Canceled"),
    },
)
def test_cancelling_outlasts_refusals(rig, awx, stop, fields, reason):
    awx.api.add("Deploy", course=("running",))
    awx.on("POST .*/cancel/", faults.answer(503), faults.answer(403), faults.drop(served=False))
    rig.clock.at(10, rig.record.cancel if stop else lambda: None)
    assert verdict(rig.run(**fields)) == ("canceled", reason)
    assert 10 <= rig.clock.waited < 15


def test_a_job_that_ends_before_it_can_be_cancelled_keeps_its_result(rig, awx):
    awx.api.add("Deploy", course=("running",))
    awx.on("POST .*/cancel/", lambda _, serve: awx.api.jobs[0].finish() or serve())
    assert verdict(rig.run(deadline="3s")) == SUCCESS


@table(
    "fault",
    {
        "a 502": faults.answer(502),
        "a dropped connection": faults.drop(served=False),
        "a revoked token": faults.answer(401, {"detail": "Invalid token."}),
        "a login page": faults.answer(200),
        "an ingress with no backend": faults.answer(404),
        "a redirect without end": faults.redirect(""),
        "an unheard-of status": faults.amend(status="succeeded"),
    },
)
def test_trouble_while_polling_is_outwaited(rig, awx, fault):
    awx.api.add("Deploy", course=("failed",))
    awx.on(POLL, *[fault] * 20)
    assert (verdict(rig.run()), rig.launches) == (("failed", "AwxJobFailed"), 1)


@table(
    "fault, waited",
    {
        "AWX stays down": (faults.answer(503), pytest.approx(1800, abs=10)),
        "the job is deleted": (faults.answer(404, {"detail": "Not found."}), 0),
    },
)
def test_a_job_that_cannot_be_read_has_no_known_outcome(rig, awx, fault, waited):
    awx.api.add("Deploy")
    awx.on(POLL, *[fault] * 200)
    done = rig.run()
    assert (verdict(done), rig.launches, rig.clock.waited) == (UNKNOWN, 1, waited)
    assert done.result.url.endswith("/41")


def test_a_token_can_be_rotated_during_a_job(rig, awx):
    awx.api.add("Deploy", course=("running",) * 9 + ("successful",))
    rig.clock.at(1, lambda: setattr(awx.api, "users", {"planted-anew": awx.api.users.popitem()[1]}))
    rig.clock.at(60, lambda: rig.mount(token="planted-anew"))
    assert verdict(rig.run()) == SUCCESS
    assert rig.clock.waited >= 60
