"""The operations on one Job, against answers that a real cluster cannot be made to give on cue."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import jobledger
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.ledger import Ledger
from jobledger.core.ledger.outcome import outcome
from jobledger.core.manifest.tree import Tree
from tests.core.live_objects import config_map, exited, job, pod
from tests.kube.server import HANG_UP, Server, refusal, serving

MANIFEST = {"metadata": {"name": "migrate"}, "spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}}
RETRYING = job() | {"status": {"failed": 2}}
NAMESAKE = job("Complete", meta={"uid": "other"})


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with serving(tmp_path) as running:
        yield running


@pytest.fixture
def client(server: Server) -> jobledger.Client:
    return jobledger.connect(str(server.kubeconfig))


def one(tree: Tree) -> tuple[int, Tree]:
    return 200, {"kind": "Job"} | tree


def listed(*items: Tree) -> tuple[int, Tree]:
    return 200, {"kind": "List", "metadata": {"resourceVersion": "1"}, "items": items}


def events(*pairs: tuple[str, Tree]) -> tuple[int, bytes]:
    stamped = ((kind, tree | {"metadata": tree["metadata"] | {"resourceVersion": "2"}}) for kind, tree in pairs)
    return 200, b"".join(json.dumps({"type": kind, "object": tree}).encode() + b"\n" for kind, tree in stamped)


COMPLETES = events(("MODIFIED", job("Complete")))
WAITS = {
    "between retries": ([listed(RETRYING), events(("MODIFIED", RETRYING)), COMPLETES], "completed"),
    "about to fail, and not yet": ([listed(job("FailureTarget")), events(("DELETED", job()))], "JobLost"),
    "dropped connections": ([HANG_UP, listed(job()), HANG_UP, refusal(503, "restarting"), COMPLETES], "completed"),
    "an expired watch": ([listed(job()), refusal(410, "too old"), listed(job("Complete"))], "completed"),
    "completed and removed at once": ([listed(job()), events(("DELETED", job("Complete")))], "completed"),
    "deleted": ([listed(job()), events(("MODIFIED", job(deleted=True)))], "JobLost"),
    "vanished unseen": ([listed(job()), refusal(410, "too old"), listed()], "JobLost"),
    "replaced unseen": ([listed(job()), refusal(410, "too old"), listed(NAMESAKE)], "JobLost"),
    "never there": ([listed()], "NotFound"),
    "no right to watch": ([listed(job()), refusal(403, "forbidden")], "Refused"),
}


@pytest.mark.parametrize(("answers", "expected"), WAITS.values(), ids=WAITS)
def test_wait_for_job(server: Server, client: jobledger.Client, answers: list[Any], expected: str) -> None:
    server.answers = list(answers)
    try:
        ending = str(jobledger.wait_for_job("migrate", client=client).state)
    except jobledger.JobledgerError as error:
        ending = type(error).__name__
    assert (ending, server.answers) == (expected, [])


def test_a_failure_carries_the_exit_code_and_a_masked_log(server: Server, client: jobledger.Client) -> None:
    server.answers = [listed(job("BackoffLimitExceeded")), listed(pod(exited(7))), (200, b"token=abc\nno table\n")]
    with pytest.raises(jobledger.JobFailed) as failure:
        jobledger.wait_for_job("migrate", client=client)
    assert (failure.value.exit_code, failure.value.log) == (7, "token=***\nno table")
    assert str(failure.value) == "Job shop/migrate failed: container migrate exited with code 7 (1 failed attempt)"


def test_a_ledger_explains_a_failure_whose_pod_is_gone(server: Server, client: jobledger.Client) -> None:
    seen = outcome(Job.parse(job()), [Pod.parse(pod(exited(7, "no table")))])
    server.answers = [listed(job("BackoffLimitExceeded")), listed(), one(config_map(Ledger().record(seen)))]
    with pytest.raises(jobledger.JobFailed) as failure:
        jobledger.wait_for_job("migrate", client=client)
    assert (failure.value.run.state, failure.value.exit_code, failure.value.log) == ("failed", 7, "no table")


def test_a_wait_times_out(server: Server, client: jobledger.Client) -> None:
    server.answers = [listed(RETRYING)]
    with pytest.raises(jobledger.Timeout, match=r"^Job shop/migrate has not finished after 0s; look at it"):
        jobledger.wait_for_job("migrate", timeout=0, client=client)


def test_a_deletion_is_foreground_by_uid_and_must_end(server: Server, client: jobledger.Client) -> None:
    server.answers = [one(job()), one(job()), listed(job(deleted=True))]
    with pytest.raises(jobledger.Timeout, match="is not gone"):
        jobledger.delete_job("migrate", timeout=0, client=client)
    assert server.requests[1].body == {"preconditions": {"uid": "migrate-uid"}, "propagationPolicy": "Foreground"}

    server.answers = [one(job()), refusal(409, "another UID"), listed(NAMESAKE), refusal(404, "not found")]
    server.answers.append(refusal(403, "may not look for a stem of that name"))
    assert [jobledger.delete_job("migrate", client=client) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("name", ["", "a,b", "../a"])
def test_what_is_no_name_makes_no_request(server: Server, client: jobledger.Client, name: str) -> None:
    for operation in (jobledger.delete_job, jobledger.wait_for_job):
        with pytest.raises(jobledger.JobledgerError, match="cannot be a Job's name"):
            operation(name, timeout=0, client=client)
    assert server.requests == []


EXISTS, OVER_QUOTA = refusal(409, "exists"), refusal(403, "forbidden: exceeded quota: jobs")
REPLACES = [one(job()), listed(job(deleted=True)), events(("DELETED", job())), one(NAMESAKE)]
RUNS = {
    "between retries": ([one(RETRYING)], "left alone", "GET"),
    "finished": ([one(job("Complete")), EXISTS, *REPLACES], "created", "GET POST DELETE GET GET POST"),
    "at the quota": ([one(job("Complete")), OVER_QUOTA, *REPLACES], "created", "GET POST DELETE GET GET POST"),
    "it cannot be told whether there is one": ([refusal(500, "etcd")], "Refused", "GET"),
    "the new one would be refused": ([one(job("Complete")), refusal(403, "denied")], "Refused", "GET POST"),
}


@pytest.mark.parametrize(("answers", "expected", "methods"), RUNS.values(), ids=RUNS)
def test_run(server: Server, client: jobledger.Client, answers: list[Any], expected: str, methods: str) -> None:
    server.answers = list(answers)
    try:
        ending = "created" if jobledger.run_replaceable_job(MANIFEST, client=client).created else "left alone"
    except jobledger.ClusterError as error:
        ending = type(error).__name__
    assert (ending, [request.line.split()[0] for request in server.requests]) == (expected, methods.split())


def test_an_invalid_job_is_not_quoted(server: Server, client: jobledger.Client) -> None:
    dump = 'Invalid value: core.EnvVar{Name:"DSN", Value:"hunter2"}: may not have both'
    status = {"message": dump, "details": {"causes": [{"field": "spec.env[0]", "message": dump}]}}
    server.answers = [refusal(404, "not found"), (422, status)]
    with pytest.raises(jobledger.ClusterError) as error:
        jobledger.run_replaceable_job(MANIFEST, client=client)
    assert str(error.value) == (
        "Job migrate is invalid: spec.env[0]: Invalid value: may not have both; correct the manifest"
    )


def test_render_takes_the_flags_as_keywords() -> None:
    manifest = json.dumps({"apiVersion": "batch/v1", "kind": "Job"} | MANIFEST)
    assert ["ManagedJob" in jobledger.render(manifest, managed=wanted) for wanted in (True, False)] == [True, False]
    with pytest.raises(jobledger.RenderError, match="did you mean --managed"):
        jobledger.render(manifest, manged=True)
    with pytest.raises(jobledger.RenderError, match=r"--rules absent\.yaml: No such file"):
        jobledger.render(manifest, rules="absent.yaml")


def test_every_public_name_loads_and_is_documented() -> None:
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    assert [name for name in jobledger.__all__ if not getattr(jobledger, name) or f"`{name}" not in page] == []
