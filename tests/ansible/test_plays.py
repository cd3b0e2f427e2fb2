"""From the callback's report to a status."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobledger.core.ansible.play_report import Play
from jobledger.core.ansible.plays import PlayStatus, play_status
from tests.ansible.fleet import tallied

JOB = "job-2"
OK, FAILED = {"status": "Successful"}, {"status": "Failed", "msg": "no"}
NOON = 1_800_014_400


def run(hosts, **fields):
    """`hosts` maps each to its tasks' names and results."""
    listed = {
        host: {"counts": {"ok": len(tasks)}, "tasks": [{"name": name, "result": result} for name, result in tasks]}
        for host, tasks in hosts.items()
    }
    return {"started": NOON, "finished": NOON + 65, "totals": {"ok": 1}, "hosts": listed} | fields


def text(*runs, **fields):
    return json.dumps({"format": 1, "job": JOB, "runs": runs} | fields)


def status_of(report_text, before=None, *, job_uid=JOB, is_over=True):
    """Also shows that it is the same the second time, when `before` has been through the API server."""
    play = Play.parse(report_text, job_uid)
    first = play_status(play, PlayStatus.model_validate(before or {}), job_uid=job_uid, is_over=is_over).as_json()
    stored = PlayStatus.model_validate_json(json.dumps(first, sort_keys=True, allow_nan=False))
    assert play_status(play, stored, job_uid=job_uid, is_over=is_over).as_json() == first
    return first


def size(status):
    return len(json.dumps(status, separators=(",", ":")).replace("<", "\\u003c"))


def earlier(hosts):
    return status_of(text(run(hosts), job="job-1"), job_uid="job-1")


UNUSABLE = {
    "empty": "",
    "no JSON": "{",
    "no object": "[]",
    "too deep": "[" * 100_000,
    "too long": text(run({}), padding="x" * 2**20),
    "another Job's": text(run({}), job="job-1"),
    "a later format": text(run({}), format=2),
    "no run": text(),
    "a time beyond the calendar": text(run({}, finished=1e30)),
    "a time that is no number": text(run({}, started=float("nan"))),
    "a count beyond 64 bits": text(run({}, totals={"ok": 2**64})),
    "a negative count": text(run({}, totals={"failures": -1})),
    "an unknown outcome": text(run({"a": [("T", {"status": "Fine"})]})),
    "output that is no text": text(run({"a": [("T", OK | {"stdout": ["x"]})]})),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_report_is_none(case):
    assert Play.parse(UNUSABLE[case], JOB) is None


@pytest.mark.parametrize(
    ("kind", "is_troubled"),
    {"failures": True, "unreachable": True, "rescued": True, "ignored": False, "changed": False}.items(),
)
def test_trouble_in_any_run_counts_even_if_its_host_was_left_out(kind, is_troubled):
    assert Play.parse(text(run({}, totals={kind: 1}), run({})), JOB).is_troubled is is_troubled


def test_what_a_pod_wrote_is_made_fit_to_store():
    odd = {"nan": float("nan"), "huge": 10**400, "none": None, "deep": json.loads("[" * 50 + "]" * 50)}
    hosts = {"a\nb": [("", OK | {"stdout": "\x1b[2J\ud800\0", "stderr": "x" * 9000, "vars": odd, "more": 1})]}
    result = status_of(text(run(hosts)))["hostConfigStatus"]["a b"]["unnamed"]
    stored = {"nan": "nan", "huge": str(10**400), "deep": [[[[[["..."]]]]]]}
    assert result == OK | {"stdout": r"\x1b[2J\ud800\x00", "stderr": "x" * 4096, "vars": stored}


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@given(st.text(), st.text(), _JSON)
def test_any_names_and_variables_give_a_stable_status(host, task, value):
    status = status_of(text(run({host: [(task, OK | {"vars": {"v": value}})]})))
    assert [len(tasks) for tasks in status["hostConfigStatus"].values()] == [1]


def test_runs_add_up_and_repeated_names_stay_apart():
    first = run({"a": [("T", OK), ("T (2)", OK), ("T", FAILED)]})
    status = status_of(text(first, run({"a": [("T", OK)], "b": [("T", OK)]}, started=NOON + 70, finished=NOON + 3700)))
    assert status["hostConfigStatus"] == {"a": {"T": OK, "T (2)": OK, "T (3)": FAILED, "T (4)": OK}, "b": {"T": OK}}
    summary = status["ansibleSummary"]
    assert (summary["ok"], summary["failures"], summary["totals"]["ok"]) == ({"a": 4, "b": 1}, {}, 2)
    assert (summary["completion_timestamp"], summary["execution_time"]) == ("2027-01-15T13:01:40Z", "1:01:40")


def test_a_host_keeps_its_entry_until_it_runs_again():
    before = earlier({"absent": [("Old", FAILED)], "back": [("Old", FAILED)], "quiet": [("Old", FAILED)]})
    status = status_of(text(run({"back": [("New", OK)], "quiet": []})), before)
    assert status["hostConfigStatus"] == {"absent": {"Old": FAILED}, "back": {"New": OK}, "quiet": {}}
    assert status["ansibleSummary"]["ok"] == {"back": 1}


@pytest.mark.parametrize(
    ("report_text", "is_over", "state"),
    [
        (text(run({}), job="job-1"), False, "Waiting"),
        (text(run({}), job="job-1"), True, "Missing"),
        (text(run({}), run({}, finished=None)), False, "Running"),
        (text(run({}, finished=None)), True, "Interrupted"),
    ],
)
def test_an_earlier_summary_does_not_pass_for_this_runs(report_text, is_over, state):
    status = status_of(report_text, earlier({"a": [("T", OK)]}), is_over=is_over)
    assert (status["ansibleReport"]["state"], status["ansibleReport"]["jobUid"]) == (state, JOB)
    assert status["hostConfigStatus"] == {"a": {"T": OK}}
    assert not status.get("ansibleSummary", {}).keys() & {"completion_timestamp", "execution_time"}
    assert ("ansibleSummary" in status) is (state in ("Running", "Interrupted"))


def test_without_a_job_only_the_hosts_remain():
    before = earlier({"a": [("T", OK)]})
    assert status_of(text(run({}), job=""), before, job_uid="") == {"hostConfigStatus": {"a": {"T": OK}}}


def test_a_status_outlives_its_record():
    status = status_of(text(run({"a": [("T", OK)]})))
    assert status_of("", status) == status


def test_a_thousand_hosts_by_fifty_tasks_keep_every_failure_and_every_count():
    def result_of(host, task):
        return FAILED | {"stderr": "e" * 1000} if task == 49 and host % 10 == 9 else OK | {"stdout": "<" * 20}

    written = tallied(JOB, 1000, 50, result_of)
    status = status_of(written)
    assert len(written) < 512 * 1024
    assert 300 * 1024 < size(status) < 400 * 1024
    hosts = status["hostConfigStatus"]
    assert [hosts[f"node-{n}.example.com"]["Task 49"] for n in range(9, 1000, 10)] == [result_of(9, 49)] * 100
    assert sum(status["ansibleSummary"]["ok"].values()) == status["ansibleSummary"]["totals"]["ok"] == 49_900
    omitted = 50_000 - sum(map(len, hosts.values()))
    assert status["ansibleReport"]["omittedTasks"] == omitted
    assert f"Left out: {omitted} task results" in status["ansibleReport"]["message"]


def test_when_every_host_fails_at_length_each_still_has_a_line():
    status = status_of(tallied(JOB, 1000, 1, lambda *_: FAILED | {"stdout": "o" * 1024, "stderr": "e" * 1024}))
    results = [tasks["Task 0"] for tasks in status["hostConfigStatus"].values()]
    assert size(status) < 400 * 1024
    assert [result["msg"] for result in results] == ["no"] * 1000
    assert {("stderr" in result, "truncated" in result) for result in results} == {(True, False), (False, True)}


def test_among_too_many_hosts_the_failed_are_named_and_no_earlier_entry_stands_in():
    before = earlier({"node-19998.example.com": [("Old", OK)]})
    status = status_of(tallied(JOB, 20_000, 1, lambda host, _: FAILED if host == 19_999 else OK), before)
    hosts = status["hostConfigStatus"]
    assert size(status) < 400 * 1024
    assert (hosts["node-19999.example.com"], "node-19998.example.com" in hosts) == ({"Task 0": FAILED}, False)
    assert status["ansibleReport"]["omittedHosts"] == 20_000 - len(hosts)
    assert status["ansibleSummary"]["totals"]["ok"] == 19_999


def test_hosts_of_earlier_runs_give_way_except_for_their_failures():
    wordy = [(f"T{n}", OK | {"stdout": "x" * 1000}) for n in range(4)]
    before = earlier({f"old-{n}": [*wordy, ("Last", FAILED)] for n in range(80)})
    status = status_of(text(run({f"new-{n}": wordy for n in range(80)})), before)
    hosts = status["hostConfigStatus"]
    assert size(status) < 400 * 1024
    assert all(len(hosts[f"new-{n}"]) == 4 and "Last" in hosts[f"old-{n}"] for n in range(80))
    assert status["ansibleReport"]["earlierHostsTruncated"]
