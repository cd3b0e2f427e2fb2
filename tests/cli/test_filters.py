"""status with --failed, --state and --exit-code, and across namespaces."""

import json

import pytest

import jobledger
from jobledger.api.reading import connect
from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.views.entries import Listing, entries
from jobledger.core.views.filters import has_failed, summary
from tests.cli.scripted import managed, terminal
from tests.core.live_objects import RUNNING, at, config_map, exited, job, pod
from tests.render.support import merged

FAILED = job("BackoffLimitExceeded")
DONE = job("Complete", name="seed")
HELD = merged(job(name="later", suspend=True), {"metadata": {"namespace": "web"}})


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    with terminal(tmp_path, monkeypatch, capsys) as made:
        made.holds(jobs=[FAILED, DONE, HELD], pods=[pod(exited(3, "no such table"))])
        yield made


def told(state, condition, **more):
    holding = {"type": condition, "status": "True", "reason": "A", "message": "", "lastTransitionTime": at(0)}
    return Listing(resources=[managed({"state": state, "conditions": [holding]} | more)])


def overtaken(state):
    return told("skipped", "Ready", overtakenRun={"hash": "h1", "job": "migrate-1", "state": state, "message": ""})


def remembered(state):
    return Listing(ledgers=[config_map(Ledger().record(Run(uid="u", job="migrate", state=State(state))))])


def scheduled(verdict):
    owner = {"ownerReferences": [{"kind": "CronJob", "name": "report", "uid": "cron", "controller": True}]}
    cron_job = {"metadata": {"namespace": "shop", "name": "report", "uid": "cron"}, "spec": {"schedule": "0 3 * * *"}}
    cron_job["metadata"]["annotations"] = FAILED["metadata"]["annotations"]
    later = owner | {"creationTimestamp": at(100).isoformat()}
    jobs = [job(verdict, name="report-1", meta=owner), job(name="report-2", meta=later)]
    return Listing(cron_jobs=[cron_job], jobs=jobs)


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        pytest.param(Listing(jobs=[FAILED]), True, id="failed"),
        pytest.param(Listing(jobs=[DONE]), False, id="completed"),
        pytest.param(Listing(jobs=[job()], pods=[pod(RUNNING)]), False, id="running"),
        pytest.param(Listing(jobs=[job()], pods=[pod(exited(1))]), False, id="between retries"),
        pytest.param(remembered("lost"), True, id="lost"),
        pytest.param(remembered("superseded"), False, id="superseded"),
        pytest.param(told("error", "Stalled"), True, id="a stalled error"),
        pytest.param(told("error", "Reconciling"), False, id="an error that is retried"),
        pytest.param(told("waiting", "Stalled"), True, id="behind a failed dependency"),
        pytest.param(told("waiting", "Reconciling"), False, id="waiting"),
        pytest.param(overtaken("failed"), True, id="an overtaken run that failed"),
        pytest.param(overtaken("running"), False, id="an overtaken run that goes on"),
        pytest.param(scheduled("BackoffLimitExceeded"), True, id="a schedule that runs again after a failure"),
        pytest.param(scheduled("Complete"), False, id="a schedule that runs again after a success"),
    ],
)
def test_what_counts_as_failed(listing, expected):
    assert [has_failed(each, at(600)) for each in entries(listing, at(600))] == [expected]


@pytest.mark.parametrize(
    ("flags", "stems", "code"),
    [
        ("--failed", ["migrate"], 0),
        ("--failed --exit-code", ["migrate"], 3),
        ("--state completed --exit-code", ["seed"], 3),
        ("--state Completed --state pending", ["seed", "later"], 0),
        ("--state completed,pending", ["seed", "later"], 0),
        ("--failed --state pending", ["migrate", "later"], 0),
        ("--state lost --exit-code", [], 0),
        ("--exit-code", ["migrate", "seed", "later"], 3),
    ],
)
def test_filters(cli, flags, stems, code):
    status, out, _ = cli("status", "-A", "-o", "json", *flags.split())
    assert (status, [each["stem"] for each in json.loads(out)]) == (code, stems)


def test_with_no_filter_only_a_failure_sets_the_exit_code(cli):
    cli.holds(jobs=[DONE, HELD])
    assert cli("status", "--exit-code")[0] == 0
    assert cli("status", "--failed") == (0, "", "Nothing matches, of 2 Jobs in 2 namespaces: 1 completed, 1 pending.\n")


def test_mistakes(cli):
    assert "--state 'faild' is not a state; did you mean failed?" in cli.error("status", "--state", "faild", code=2)
    assert "never ends" in cli.error("status", "-w", "--exit-code", code=2)
    assert cli.server.requests == []


def test_across_namespaces_each_job_has_one_line(cli):
    *rows, gap, last = cli("status", "-A")[1].splitlines()
    assert [row.split()[1] for row in rows] == ["STEM", "migrate", "seed", "later"]
    assert (gap, last) == ("", "3 Jobs in 2 namespaces: 1 failed, 1 completed, 1 pending")


def test_the_summary_tells_of_a_failure_that_the_state_hides():
    assert summary(entries(overtaken("lost"), at(0)), at(0)) == "1 Job in 1 namespace: 1 skipped with a failure"


def test_a_watch_tells_when_a_row_stops_matching(cli):
    with cli.started("status", "-w", "--state", "pending") as process:
        assert [process.stdout.readline().split()[0] for _ in range(2)] == ["STEM", "later"]
        cli.holds(jobs=[FAILED, DONE, merged(job("Complete", name="later"), {"metadata": {"namespace": "web"}})])
        assert process.stdout.readline().split()[:3] == ["later", "Job", "completed"]


def test_the_api(cli):
    def stems(**given):
        return [each.stem for each in jobledger.status(client=connect(), **given)]

    assert stems(failed=True) == ["migrate"]
    assert stems(states=[State.COMPLETED, "pending"]) == ["seed", "later"]
    assert stems(states="completed") == ["seed"]
    with pytest.raises(jobledger.JobledgerError, match="did you mean running"):
        stems(states=["runing"])
