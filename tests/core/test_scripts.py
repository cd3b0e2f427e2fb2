"""What a diff of a script shows, and what it never does."""

import pytest

from jobledger.core.deploys.scripts import Diff, Side, diffs
from tests.render.support import container, job, mounting, resource, shell

MASKED = "(only a masked value or a line break differs)"
FROM_ALL = {"envFrom": [{"configMapRef": {"name": "files"}}]}
FROM_ONE = {"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "files", "key": "a"}}}]}


def running(*containers):
    return Side(job("migrate", *containers)["spec"], {})


def reading(data, name="files", mount=None, field="data", **fields):
    mounts, pod = mounting(name, **mount or {})
    spec = job("migrate", container(**mounts, **fields), pod=pod)["spec"]
    return Side(spec, {name: resource("ConfigMap", name, **{field: data})})


def test_a_command():
    assert diffs(running(shell("set -e\nup 41\n")), running(shell("set -e\nup 42\n"))) == [
        Diff("command of container main", "@@ -2,3 +2,3 @@\n -c\n set -e\n-up 41\n+up 42")
    ]


@pytest.mark.parametrize(
    "words",
    [
        ["--password", "{}"],
        ["-token", "two {}"],
        ["--db-password=two {}"],
        ["PGPASSWORD=two {}"],
        ["postgres://app:{}@db/shop"],
        ["sh", "-c", "psql -c \"alter user app password '{}'\""],
        ["sh", "-c", "curl -H 'Authorization: Bearer {}' \\\n  api"],
    ],
    ids=" ".join,
)
def test_credentials_among_the_arguments(words):
    old, new = (running(container(args=[word.format(key) for word in words])) for key in ("hunter2", "hunter3"))
    assert [each.text for each in diffs(old, new)] == [MASKED]


def test_a_key_is_masked_though_its_heading_is_outside_the_hunk():
    old, new = (
        reading({"a": "-----BEGIN PRIVATE KEY-----\n" + "AAAA\n" * 9 + f"{end}\n-----END PRIVATE KEY-----\n"})
        for end in ("BBBB", "CCCC")
    )
    assert [each.text for each in diffs(old, new)] == [MASKED]


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        pytest.param({}, {}, "ab", id="mounted"),
        pytest.param({}, {"name": "files-2"}, "ab", id="renamed by a generator"),
        pytest.param({"mount": {"subPath": "b"}}, {"mount": {"subPath": "b"}}, "b", id="one file"),
        pytest.param(FROM_ONE, FROM_ONE, "b", id="one is also a variable"),
        pytest.param(FROM_ALL, FROM_ALL, "", id="all are variables"),
        pytest.param(FROM_ALL, {}, "", id="all were variables"),
        pytest.param({"field": "binaryData"}, {"field": "binaryData"}, "", id="binary"),
    ],
)
def test_which_entries_are_shown(before, after, shown):
    found = diffs(reading(dict.fromkeys("ab", "b2xk"), **before), reading(dict.fromkeys("ab", "bmV3"), **after))
    assert "".join(each.source[0] for each in found) == shown


def test_containers_are_paired_through_a_rename_and_an_addition():
    old = running(shell("a", "migrate-h0123456789"))
    assert len(diffs(old, running(shell("b")))) == 1
    assert diffs(old, running(shell("b", "proxy"), shell("a", "migrate-h9876543210"))) == []


def test_bounds():
    old, new = (reading({f"{n:02}": f"{word * 999}\n" * 100 for n in range(10)}) for word in "ab")
    *shown, rest = diffs(old, new)
    lines = shown[0].text.split("\n")
    assert (len(shown), rest.source) == (8, "2 more")
    assert (len(lines), max(map(len, lines)), lines[-1]) == (61, 300, "(141 more lines)")
    assert diffs(reading({"a": "x\n" * 6000}), reading({"a": ""}))[0].text == "(too long to compare)"


def test_nothing_drives_a_terminal():
    assert diffs(reading({"a": "a"}), reading({"a": "\x1b[2J\rb"}))[0].text.endswith(r"+\x1b[2J\rb")
