"""What `jobledger status` prints, exactly."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from jobledger.cli.status import as_text
from jobledger.core.ledger import Ledger
from jobledger.core.objects import Job, Pod
from jobledger.core.report import rows
from tests.core.live_objects import at, config_map, exited, job, pod
from tests.kube.server import Server, listing, refusal, serving

FAILED = job("BackoffLimitExceeded")
ITS_POD = pod(exited(137, "loading\nout of memory", "OOMKilled"))


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with serving(tmp_path) as running:
        yield running


def status(kubeconfig: Path, *arguments: str, **variables: str) -> tuple[int, str, str]:
    command = [Path(sys.executable).with_name("jobledger"), "status", "--kubeconfig", kubeconfig, *arguments]
    env = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")} | variables
    result = subprocess.run(command, capture_output=True, text=True, env=env, timeout=120)
    return result.returncode, result.stdout, result.stderr


def test_the_table() -> None:
    jobs = [FAILED, job("Complete", name="seed"), job(name="later", suspend=True)]
    found = rows([], map(Job.parse, jobs), [Pod.parse(ITS_POD)], at(600))
    assert as_text(found, at(600), with_namespace=False).split("\n") == [
        "STEM      STATE       EXIT   HASH          AGE   DURATION   MESSAGE",
        "later     pending     -      h0123456789   10m   -          Suspended: the Job is suspended",
        "migrate   failed      137    h0123456789   10m   5s         "
        "OOMKilled: container migrate exited with code 137 (1 failed attempt)",
        "seed      completed   0      h0123456789   10m   -          completed",
        "",
        "Last log lines of migrate:",
        "  loading",
        "  out of memory",
    ]


def test_an_edited_ledger_cannot_drive_the_terminal() -> None:
    run = {"state": "failed", "message": "a\x1b[2J\nb", "attempts": [{"pod": "p", "failures": 1, "log": "\x07"}]}
    found = rows([config_map(Ledger(), **{"runs.json": json.dumps([run])})], [], [], at(0))
    assert as_text(found, at(0), with_namespace=True).split("\n") == [
        "NAMESPACE   STEM      STATE    EXIT   HASH   AGE   DURATION   MESSAGE",
        "shop        migrate   failed   -      -      -     -          a\\x1b[2J b",
        "",
        "Last log lines of shop/migrate:",
        "  \\x07",
    ]


def test_json(server: Server) -> None:
    server.answers = [listing(), listing(FAILED), listing(ITS_POD)]
    code, out, err = status(server.kubeconfig, "-o", "json")
    assert (code, err) == (0, "")
    assert json.loads(out) == [
        {
            "namespace": "shop",
            "stem": "migrate",
            "ledger": "jobledger.migrate",
            "state": "failed",
            "hash": "h0123456789",
            "job": "migrate",
            "exitCode": 137,
            "reason": "OOMKilled",
            "message": "container migrate exited with code 137 (1 failed attempt)",
            "startedAt": "2030-01-01T00:00:00Z",
            "finishedAt": "2030-01-01T00:00:05Z",
            "failures": 1,
            "log": "loading\nout of memory",
        }
    ]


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
def test_the_namespace(server: Server, arguments: list[str], variables: dict[str, str], place: str, path: str) -> None:
    server.answers = [listing()] * 3
    assert status(server.kubeconfig, *arguments, **variables) == (0, "", f"No recorded or rendered Jobs in {place}.\n")
    assert server.requests[0].line.startswith(f"GET /api/v1/{path}configmaps?")


def failure(kubeconfig: Path, *arguments: str) -> str:
    code, out, err = status(kubeconfig, *arguments)
    assert (code, out) == (1, "")
    return err.replace(str(kubeconfig), "FILE").removeprefix("jobledger: ").removesuffix("\n")


def test_no_cluster(tmp_path: Path) -> None:
    expected = "no cluster is configured: FILE does not exist; pass --kubeconfig or set KUBECONFIG"
    assert failure(tmp_path / "absent") == expected


def test_a_cluster_that_is_down(tmp_path: Path) -> None:
    with serving(tmp_path) as server:
        pass
    assert failure(server.kubeconfig) == (
        f"cannot list configmaps in shop: no answer from {server.url} (Connection refused); "
        "check the network and the kube context"
    )


def test_a_wrong_context(server: Server) -> None:
    assert failure(server.kubeconfig, "--context=prod") == "FILE has no context prod; pass --context with one of local"


def test_a_broken_kubeconfig_is_not_quoted(tmp_path: Path) -> None:
    (file := tmp_path / "kubeconfig").write_text("token: 'hunter2\n")
    assert failure(file) == "cannot use FILE: it is not a valid kubeconfig; check it with kubectl"


def test_a_failed_credential_plugin(server: Server) -> None:
    plugin = {"command": "sh", "args": ["-c", "echo expired >&2; exit 1"]}
    server.log_in({"exec": {"apiVersion": "client.authentication.k8s.io/v1", **plugin}})
    expected = "cannot get the credentials that FILE names: exec: process returned 1. expired; log in again"
    assert failure(server.kubeconfig) == expected
    assert server.requests == []


def test_a_missing_permission(server: Server) -> None:
    server.answers = [listing(), refusal(403, "jobs.batch is forbidden")]
    assert failure(server.kubeconfig) == "cannot list jobs in shop: jobs.batch is forbidden; ask for that permission"
