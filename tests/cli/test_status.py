"""What the commands that only read print, exactly."""

import json
import os
import pty
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pytest
import yaml

from jobledger.cli.commands.status import as_text
from jobledger.core.ledger import Attempt, Ledger, Run, State
from jobledger.core.manifest.tree import Tree
from jobledger.core.models import updated
from jobledger.core.views.entries import Listing, entries
from tests.cli.scripted import PROGRAM, Terminal, managed, terminal
from tests.core.live_objects import RUNNING, at, config_map, exited, job, pod
from tests.kube.server import refusal, serving
from tests.live.harness import wait_for

HASH = "h0123456789"
TERM = {"TERM": "xterm"}
FAILED = job("BackoffLimitExceeded")
ITS_POD = pod(exited(137, "loading\nout of memory", "OOMKilled"))
CRON_JOB = {"metadata": {"namespace": "shop", "name": "report"}, "spec": {"schedule": "0 3 * * *"}}


@pytest.fixture
def cli(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> Iterator[Terminal]:
    with terminal(tmp_path, monkeypatch, capsys) as made:
        yield made


def recorded(state: str = "completed", **fields: Any) -> Run:
    known = {"uid": "migrate-uid", "job": "migrate", "hash": HASH, "created_at": at(0), "message": state}
    return Run(state=State(state), **known | fields)


def test_the_table() -> None:
    hook = job("Complete", name="seed", meta={"annotations": {"helm.sh/hook": "pre-install"}})
    waiting = managed({"state": "waiting", "reason": "Waiting", "message": "waiting for Service db"})
    waiting["metadata"]["name"] = "warm"
    jobs = [FAILED, hook, job(name="later", suspend=True)]
    found = entries(Listing(resources=[waiting], cron_jobs=[CRON_JOB], jobs=jobs, pods=[ITS_POD]), at(600))
    assert click.unstyle(as_text(found, at(600), with_namespace=False)).split("\n") == [
        "STEM      KIND         STATE       UP-TO-DATE   ATTEMPTS   DURATION   AGE   NEXT   MESSAGE",
        "later     Job          pending     yes          -          -          10m   -      "
        "Suspended: the Job is suspended",
        "migrate   Job          failed      yes          1          5s         10m   -      "
        "OOMKilled: container migrate exited with code 137 (1 failed attempt)",
        "report    CronJob      pending     yes          -          -          -     2h     no run yet",
        "seed      Hook         completed   yes          1          -          10m   -      -",
        "warm      ManagedJob   waiting     no           -          -          -     -      waiting for Service db",
        "",
        "Last log lines of migrate:",
        "  loading",
        "  out of memory",
        "",
        "To run migrate again:",
        "  jobledger rerun migrate -n shop",
    ]


def test_the_suggested_command_is_safe_to_paste(cli: Terminal) -> None:
    cli.holds(jobs=[job("DeadlineExceeded", meta={"annotations": {"jobledger.dev/stem": "a; b"}})])
    assert cli("status", "--context=local")[1].endswith("  jobledger rerun 'a; b' -n shop --context=local\n")


@pytest.mark.parametrize("command", ["status -A", "status -o yaml", "status -o json", "history x", "logs x", "wait x"])
def test_an_edited_ledger_cannot_drive_the_terminal(cli: Terminal, command: str) -> None:
    bad = "bad\x1b[2J\x07\x9b\r\u202e"
    attempt = {"pod": "p", "failures": 1, "log": bad}
    run = {"uid": "u", "job": bad, "hash": bad, "state": "failed", "reason": bad, "message": bad, "attempts": [attempt]}
    cli.holds(configmaps=[config_map(Ledger(), "x", **{"runs.json": json.dumps([run])})])
    printed = "".join(cli(*command.split())[1:])
    assert "bad\\" in printed
    assert printed.replace("\n", "").isprintable()


def test_json_and_yaml(cli: Terminal) -> None:
    cli.holds(jobs=[FAILED], pods=[ITS_POD])
    (row,) = json.loads(cli("status", "-o", "json")[1])
    assert yaml.safe_load(cli("status", "-o", "yaml")[1]) == [row]
    assert row.pop("status")["ready"] is False
    assert row == {
        "namespace": "shop",
        "stem": "migrate",
        "kind": "Job",
        "release": "",
        "ledger": "jobledger.migrate",
        "delegated": False,
        "state": "failed",
        "hash": HASH,
        "job": "migrate",
        "exitCode": 137,
        "reason": "OOMKilled",
        "message": "container migrate exited with code 137 (1 failed attempt)",
        "startedAt": "2030-01-01T00:00:00Z",
        "finishedAt": "2030-01-01T00:00:05Z",
        "failures": 1,
        "attempts": 1,
        "log": "loading\nout of memory",
    }


def test_the_number_of_requests_does_not_grow_with_the_jobs(cli: Terminal) -> None:
    def requests(count: int) -> int:
        jobs = [job("BackoffLimitExceeded", name=f"job-{index}") for index in range(count)]
        pods = [pod(exited(1), name=f"pod-{index}") for index in range(count)]
        for owner, each in zip(jobs, pods, strict=True):
            each["metadata"]["ownerReferences"] = [{"kind": "Job"} | owner["metadata"]]
        cli.holds(jobs=jobs, pods=pods, log=(200, b"boom"))
        cli.server.requests.clear()
        assert len(json.loads(cli("status", "-o", "json")[1])) == count
        return len(cli.server.requests)

    assert [requests(count) for count in (0, 10, 1000)] == [8, 13, 13]


@pytest.mark.parametrize(
    ("arguments", "variables", "place", "path"),
    [
        ([], {}, "namespace shop", "namespaces/shop/"),
        ([], {"HELM_NAMESPACE": "helm", "HELM_KUBECONTEXT": ""}, "namespace helm", "namespaces/helm/"),
        (["-n", "other"], {"HELM_NAMESPACE": "helm"}, "namespace other", "namespaces/other/"),
        (["-A"], {}, "any namespace", ""),
    ],
    ids=["the context's", "helm's", "given", "all"],
)
def test_the_namespace(cli: Terminal, arguments: list[str], variables: dict[str, str], place: str, path: str) -> None:
    for name, value in variables.items():
        cli.patch.setenv(name, value)
    assert cli("status", *arguments) == (0, "", f"No Jobs or ledgers found in {place}.\n")
    assert cli.server.requests[0].line.startswith(f"GET /api/v1/{path}configmaps?")


def test_history(cli: Terminal) -> None:
    first = recorded("failed", uid="a", failures=2, started_at=at(0), finished_at=at(7), message="it broke")
    second = recorded(uid="b", hash="h9876543210", created_at=at(60), started_at=at(60), finished_at=at(300))
    third = recorded("lost", uid="c", hash="h9876543210", created_at=at(400), started_at=at(400), finished_at=at(999))
    cli.holds(configmaps=[config_map(Ledger(runs=(first, second, third)))])
    assert cli("history", "migrate")[1].splitlines() == [
        "STARTED                HASH          STATE       ATTEMPTS   DURATION   CHANGED   MESSAGE",
        "2030-01-01T00:00:00Z   h0123456789   failed      2          7s         -         it broke",
        "2030-01-01T00:01:00Z   h9876543210   completed   1          4m         hash      -",
        "2030-01-01T00:06:40Z   h9876543210   lost        -          -          nothing   -",
    ]


def test_logs_are_live_and_masked_or_else_recorded(cli: Terminal) -> None:
    key = b"-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nAB==\n-----END RSA PRIVATE KEY-----\n"
    cli.holds(
        jobs=[FAILED], pods=[ITS_POD], log=(200, b"\x1b[31mred\x1b]0;title\x07\npassword=hunter2\n" + key + b"end")
    )
    assert cli("logs", "migrate")[1].splitlines() == [
        "red\\x1b]0;title\\x07",
        "password=***",
        "-----BEGIN RSA PRIVATE KEY-----***",
        "***",
        "***",
        "-----END RSA PRIVATE KEY-----",
        "end",
    ]
    run = recorded("failed", attempts=(Attempt(pod="a", failures=1, log="no such table"),))
    cli.holds(configmaps=[config_map(Ledger(runs=(run,)))])
    said = "Job migrate has no live log. These last lines were recorded:\n"
    assert cli("logs", "migrate", "-f") == (0, "no such table\n", said)


def _installed(*runs: Run, owner: str = "owner") -> list[Tree]:
    own = tuple(updated(run, epoch="e", ordinal=ordinal) for ordinal, run in enumerate(runs, 1))
    versions = {run.hash: run.state for run in runs}
    ledger = Ledger(
        runs=own, versions=versions, epoch="e", owner=owner, last_ordinal=len(own), current_ordinal=len(own)
    )
    return [config_map(ledger)]


DONE = {"state": "completed"}
OLD = recorded("failed", uid="old", job="migrate-old", hash="hold", created_at=at(-60))
TWO_VERSIONS = {"configmaps": [config_map(Ledger(runs=(OLD,)))], "jobs": [job("Complete")]}
WAITS = {
    "completed": ("migrate", {"jobs": [job("Complete")]}, 0),
    "failed": ("migrate", {"jobs": [FAILED]}, 3),
    "between retries": ("migrate", {"jobs": [job()], "pods": [ITS_POD]}, 4),
    "vanished": ("migrate", {"configmaps": [config_map(Ledger(runs=(recorded("running"),)))]}, 3),
    "a success only foreseen": (
        "migrate",
        {"configmaps": [config_map(Ledger(runs=(recorded(),)))], "jobs": [job()]},
        4,
    ),
    "a failure only foreseen": (
        "migrate",
        {"configmaps": [config_map(Ledger(runs=(recorded("failed"),)))], "jobs": [job()]},
        4,
    ),
    "the latest version": ("migrate", TWO_VERSIONS, 0),
    "an older Job by name": ("migrate-old", TWO_VERSIONS, 3),
    "an older version": ("migrate --hash hold", TWO_VERSIONS, 3),
    "a version to come": ("migrate --hash hnew", TWO_VERSIONS, 4),
    "an empty hash": ("migrate --hash=", TWO_VERSIONS, 2),
    "a CronJob that is none": ("cronjob/migrate", TWO_VERSIONS, 1),
    "a stem to come": ("other --hash hnew", {}, 4),
    "managed": ("migrate", {"configmaps": _installed(recorded()), "managedjobs": [managed(DONE)]}, 0),
    "an edit that the operator has not seen": (
        "migrate",
        {"configmaps": _installed(recorded()), "managedjobs": [managed(DONE, 2)]},
        4,
    ),
    "a rerun that the ledger lacks": (
        "migrate",
        {"configmaps": _installed(recorded()), "managedjobs": [managed({"state": "pending"})]},
        4,
    ),
    "uninstalled": ("migrate", {"configmaps": _installed(recorded(), owner="")}, 1),
    "to be installed again": (f"migrate --hash {HASH}", {"configmaps": _installed(recorded(), owner="")}, 4),
    "a resource that may not be read": (
        "migrate",
        {"configmaps": _installed(recorded()), "managedjobs": refusal(403, "forbidden")},
        1,
    ),
    "a stand-in for a version to come": (
        "migrate-hnew-m",
        {
            "configmaps": _installed(recorded()),
            "managedjobs": [managed(DONE)],
            "jobs": [
                job(
                    name="migrate-hnew-m",
                    meta={"annotations": {"jobledger.dev/stem": "migrate", "jobledger.dev/hash": "hnew"}},
                    managedBy="jobledger.dev/operator",
                )
            ],
        },
        4,
    ),
}


@pytest.mark.parametrize(("arguments", "objects", "code"), WAITS.values(), ids=WAITS)
def test_wait(cli: Terminal, arguments: str, objects: dict[str, Any], code: int) -> None:
    cli.holds(**objects)
    status, out, err = cli("wait", *arguments.split(), "--timeout=1us")
    assert (status, out) == (code, "" if code else "migrate completed\n"), err


def test_a_job_that_vanishes_is_not_answered_for_by_an_older_one(cli: Terminal) -> None:
    stamp = {"annotations": {"jobledger.dev/stem": "migrate"}, "creationTimestamp": "2029-01-01T00:00:00Z"}
    older = job("Complete", name="migrate-old", meta=stamp)
    cli.holds(jobs=[older, job()], pods=[pod(RUNNING)])
    with cli.started("wait", "migrate") as process:
        wait_for(lambda: any("watch=1" in request.line for request in cli.server.requests))
        cli.holds(jobs=[older])
        said = "jobledger: migrate is lost: the Job was deleted before it was seen to finish\n"
        assert (*process.communicate(timeout=120), process.returncode) == ("", said, 3)


def test_a_watch_prints_each_change_once_and_ends_in_one_line(cli: Terminal) -> None:
    gone = config_map(Ledger(runs=(recorded("running", uid="gone"),)), "gone")
    cli.holds(configmaps=[gone], jobs=[job()])
    with cli.started("status", "--watch") as process:
        lines = [process.stdout.readline() for _ in range(3)]
        cli.holds(configmaps=[gone], jobs=[job("Complete")])
        lines.append(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        assert (*process.communicate(timeout=120), process.returncode) == ("", "jobledger: interrupted\n", 130)
    assert len({line.index(line.split()[3]) for line in lines}) == 1, "the columns stay aligned"
    assert [line.split()[:3:2] for line in lines] == [
        ["STEM", "STATE"],
        ["gone", "lost"],
        ["migrate", "pending"],
        ["migrate", "completed"],
    ]


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)], ids=["plain", "NO_COLOR"])
def test_a_terminal_gets_colour_and_redrawing(cli: Terminal, variables: dict[str, str], coloured: bool) -> None:
    cli.holds(jobs=[job("Complete")])
    ours, theirs = pty.openpty()
    with open(ours, "rb") as screen, cli.started("status", "-w", stdout=theirs, env=os.environ | variables | TERM):
        os.close(theirs)
        heading, row = screen.readline(), screen.readline()
    assert heading.startswith(b"\x1b[2J")
    assert (b"\x1b[32mcompleted\x1b[0m" if coloured else b"   completed   ") in row


def test_errors_are_one_line(cli: Terminal, tmp_path: Path) -> None:
    cli.holds(jobs=[FAILED])
    (empty := tmp_path / "empty.yaml").write_text("# nothing\n")
    expected = {
        "status --context=prod": "FILE has no context prod; pass --context with one of local",
        f"status --kubeconfig={tmp_path}/no": (
            f"no cluster is configured: {tmp_path}/no does not exist; pass --kubeconfig or set KUBECONFIG"
        ),
        "history migrat": "namespace shop has no Job or ledger named migrat; did you mean migrate?",
        "wait migrat": "namespace shop has no Job or ledger named migrat; did you mean migrate?",
        "logs other": "namespace shop has no Job or ledger named other; see jobledger status -A",
        "delete job/": "'' cannot be a Job's name; use lower-case letters, digits, dots and dashes",
        f"run -f {empty}": f"{empty} holds no Job; give it one",
    }
    assert {command: cli.error(*command.split()) for command in expected} == expected
    assert cli.error("stauts", code=2) == "stauts is not a command; did you mean status?"
    assert cli.error("wait", "a", "--timeout=soon", code=2) == (
        "--timeout cannot be 'soon'; write a duration such as 90s, 1h30m or 24h"
    )
    cli.holds(jobs=refusal(403, "jobs.batch is forbidden"))
    assert cli.error("status") == "cannot list jobs in shop: jobs.batch is forbidden; ask for that permission"


def test_a_cluster_that_is_down(cli: Terminal, tmp_path: Path) -> None:
    with serving(tmp_path) as server:
        pass
    assert cli.error("status") == (
        f"cannot list configmaps in shop: no answer from {server.url} (Connection refused); "
        "check the network and the kube context"
    )


def test_a_broken_kubeconfig_is_not_quoted(cli: Terminal) -> None:
    cli.server.kubeconfig.write_text("token: 'hunter2\n")
    assert cli.error("status") == "cannot use FILE: it is not a valid kubeconfig; check it with kubectl"


def test_completion_in_bash_offers_stems(cli: Terminal) -> None:
    cli.holds(jobs=[FAILED, job(name="seed")])
    script = """source <(jobledger completion bash)
    COMP_WORDS=(jobledger logs mi) COMP_CWORD=2; _jobledger_completion jobledger; echo "${COMPREPLY[@]}" """
    env = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True, timeout=120) == "migrate\n"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import jobledger", {"click", "pydantic", "urllib3", "yaml"}),
        ("cli(['--help'])", {"pydantic", "urllib3", "yaml"}),
        (
            "[cli([name, '--help']) for name in group.list_commands(None) if name != 'render']",
            {"jobledger.kube.config"},
        ),
    ],
    ids=["import", "help", "each command's help"],
)
def test_what_is_not_imported(code: str, unwanted: set[str]) -> None:
    setup = "from jobledger.cli.main import jobledger as group; cli = lambda a: group.main(a, standalone_mode=False)\n"
    program = f"import sys\n{setup * ('cli' in code)}{code}\nprint(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120).splitlines()[-1].split()
    assert "jobledger" in loaded
    assert unwanted.isdisjoint(loaded)
