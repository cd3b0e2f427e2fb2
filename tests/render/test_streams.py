"""The forms that input comes in, good and bad, and the process around a render."""

import codecs
import json
import subprocess
import sys

import pytest
import yaml

from tests.render.support import (
    COMMAND,
    HOOK,
    RECORD,
    Object,
    container,
    job,
    read,
    refusal,
    render_bytes,
    render_once,
    rendered,
    run,
    stream,
    table,
)

CLEAN = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: app:1
        args:
        - |
          echo café
          kubectl logs job/migrate
---
apiVersion: v1
kind: Service
metadata:
  name: migrate
spec:
  selector:
    job-name: migrate
"""
JOB, SERVICE = OBJECTS = read(CLEAN.encode())
ANCHORED = CLEAN.replace("  name: migrate\nspec:\n  template", "  name: migrate\nspec: &spec\n  template").replace(
    "      - name: main\n        image: app:1", "      - <<: &base {name: main, image: 'app:1'}"
)


@table(
    "data",
    {
        "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
        "CRLF": CLEAN.replace("\n", "\r\n").encode(),
        "PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
        "UTF-16 big-endian": CLEAN.encode("utf-16-be"),
        "comments": ("# kind: Pod\n--- # one\n" + CLEAN.replace("kind: Job", "kind: Job # two\n# three")).encode(),
        "empty documents": f"---\n---\n# nothing\n---\n{CLEAN}---\nnull\n---".encode(),
        "flow style": yaml.safe_dump_all(OBJECTS, default_flow_style=True).encode(),
        "quoted keys": yaml.safe_dump_all(OBJECTS, default_style='"').encode(),
        "tags": yaml.safe_dump_all(OBJECTS, canonical=True).encode(),
        "indented": "".join(line if line == "---\n" else f"  {line}" for line in CLEAN.splitlines(True)).encode(),
        "anchors": ANCHORED.encode(),
        "document ends": (CLEAN.replace("---\n", "...\n---\n") + "...\n").encode(),
        "directive": f"%YAML 1.1\n---\n{CLEAN}".encode(),
        "no final newline": CLEAN.rstrip().encode(),
        "duplicate keys": CLEAN.replace("        image:", "        image: old:0\n        image:").encode(),
        "JSON between markers": "\n---\n".join(map(json.dumps, OBJECTS)).encode(),
    },
)
def test_files_as_people_save_them(data):
    assert read(render_bytes(data)) == read(render_bytes(CLEAN.encode()))


def listed(*items: Object) -> Object:
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def test_lists_and_json_keep_their_form(target):
    expected = read(render_bytes(CLEAN.encode(), target))
    assert read(render_bytes(stream(listed(JOB, listed(SERVICE))), target)) == [
        listed(expected[0], listed(expected[1]))
    ]
    assert json.loads(render_bytes(json.dumps(listed(*OBJECTS), indent="\t").encode(), target)) == listed(*expected)
    assert json.loads(render_bytes(json.dumps(OBJECTS).encode("utf-16"), target)) == expected
    lines = render_bytes("\n".join(map(json.dumps, OBJECTS)).encode(), target)
    assert json.loads(b"[" + lines.replace(b"}\n{", b"},{") + b"]") == expected


def test_json_that_gains_objects_becomes_a_list():
    hook = job(annotations=HOOK)
    expected = listed(*rendered([hook], *RECORD))
    assert json.loads(render_bytes(json.dumps(hook).encode(), *RECORD)) == expected
    assert json.loads(render_bytes(json.dumps(listed(hook)).encode(), *RECORD)) == expected


@pytest.mark.parametrize(
    "other", [b"", b"# only a comment", b"kind: Pod\r\nx:   [ 1,2 ]  \r\n", b"kind: Pod\nx: \xff{{"]
)
def test_other_documents_keep_their_bytes(other):
    assert render_bytes(other) == other
    assert render_once(b"---\n".join([CLEAN.encode(), other])).endswith(b"\n---\n" + other)


def test_an_edit_does_not_reach_through_an_alias():
    data = CLEAN.replace(
        "  name: migrate\nspec:\n  template:\n",
        "  name: migrate\n  labels: &l\n    a: b\nspec:\n  template:\n    metadata:\n      labels: *l\n",
    )
    result = read(render_bytes(data.encode()))[0]
    assert result["spec"]["template"]["metadata"] == {"labels": {"a": "b"}}
    assert "jobledger.dev/version" in result["metadata"]["labels"]


@pytest.mark.parametrize(
    ("plain", "spelt"),
    [
        ("y", "true"),
        ("0o17", "15"),
        ("017", "15"),
        ("1e3", "1000"),
        ("12:30", "'12:30'"),
        ("2024-01-01", "'2024-01-01'"),
        ("=", "'='"),
    ],
)
def test_scalars_mean_what_they_mean_to_kubernetes(plain, spelt):
    def name(scalar: str) -> bytes:
        data = CLEAN.replace("restartPolicy: Never", f"field: {scalar}").encode()
        return render_bytes(data).rpartition(b"job-name: ")[2]

    assert name(plain) == name(spelt) != name("other")


# As Helm's `fromYaml` gives them.
KEYS = {"1.10": "1.1", "1e5": "100000", "1e6": "1e+06", "3.14159265": "3.1415927", "0.00001": "1e-05", "-0.0": "-0"}
KEYS |= {".inf": ".inf", "-1e39": "-.inf", ".NaN": ".nan", "1000000": "1000000", "010": "8", "y": "true"}
KEYS |= {"09999999": "9.999999e+06", "+9999999999999999997": "1e+19", "-0xffffffffffffffff": "-0xffffffffffffffff"}
KEYS |= {".1_2": "0.12", ".12_": ".12_"}


@pytest.mark.parametrize(("plain", "key"), KEYS.items())
def test_keys_mean_what_they_mean_to_kubernetes(plain, key):
    def name(spelling: str) -> bytes:
        data = CLEAN.replace("restartPolicy: Never", f"nodeSelector: {{{spelling}: a}}").encode()
        return render_bytes(data).rpartition(b"job-name: ")[2]

    assert name(plain) == name(f"'{key}'") != name("other")


def test_what_kubernetes_passes_over_after_a_document_end_is_no_job():
    data = stream(SERVICE) + b"...\n" + stream(JOB).removeprefix(b"---\n")
    assert render_bytes(data) == data
    assert "invalid YAML" in refusal(data.replace(b"...\n", b"...\n---#\n"))


def test_only_a_plain_or_a_merge_tagged_key_merges():
    def selector(key: str) -> bytes:
        data = CLEAN.replace("restartPolicy: Never", f"nodeSelector: {{{key} : {{a: b}}}}").encode()
        return render_bytes(data).rpartition(b"job-name: ")[2]

    assert selector("<<") == selector("!!merge '<<'") != selector("'<<'") == selector("!x <<")


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
WHERE = "Job migrate in document 1: "


@table(
    "data, message",
    {
        "broken": (
            CLEAN.replace("image: app:1", "image: app: 1"),
            "document 1: line 11, at spec.template.spec.containers[0]",
        ),
        "tab": (CLEAN.replace("  name: migrate", "\tname: migrate", 1), "document 1: line 4, at metadata"),
        "tab, by name": (CLEAN.replace("  name: migrate", "\tname: migrate", 1), "; replace the tab with spaces"),
        "code fence": (f"```yaml\n{CLEAN}```\n", "document 1: line 1: invalid YAML"),
        "no-break space": (CLEAN.replace("apiVersion: ", "apiVersion:\xa0", 1), "invalid YAML"),
        "comment in JSON": ("// a Job\n" + json.dumps(JOB, indent=1), "invalid YAML"),
        "CR": (("# a Job\n" + CLEAN).replace("\n", "\r"), "the input has CR line ends"),
        "joined files with BOMs": (CLEAN.replace("---\n", "---\n\ufeff"), "a byte order mark inside"),
        "template": (CLEAN.replace("app:1", "{{ .Values.image }}"), "is a {{ template }} unrendered?"),
        "unknown alias": (CLEAN.replace("app:1", "*image"), "line 11, at spec.template.spec.containers[0].image"),
        "control character": (CLEAN.replace("app:1", "app\x1b"), "line 11: YAML forbids"),
        "Latin-1": (CLEAN.encode("latin-1"), "document 1: line 14 is not UTF-8"),
        "half of UTF-16": (CLEAN.encode("utf-16")[:-1], "starts as utf-16 but is not"),
        "alias bomb": ("# Source: a/job.yaml\n" + BOMB + CLEAN, "document 1 (a/job.yaml): line 8, at a6"),
        "deep YAML": ("x: " + "[" * 100_000 + "\n" + CLEAN, "nested more than 100 levels"),
        "deep JSON": ('{"x":' * 200 + "1" + "}" * 200, "document 1: nested more than 100 levels"),
        "very deep JSON": ("[" * 100_000, "document 1: nested more than 100 levels"),
        "cut JSON": (json.dumps(JOB)[:-9], "document 1: line 2"),
        "no name": (CLEAN.replace("  name: migrate\n", "", 1), "Job in document 1: metadata.name is missing"),
        "bad name": (stream(job("Migrate")), "metadata.name cannot be 'Migrate'"),
        "number for a name": (CLEAN.replace("name: migrate", "name: 5", 1), "metadata.name is not a string"),
        "no spec": (stream(job() | {"spec": None}), WHERE + "spec.template.spec.containers is missing"),
        "no containers": (stream(job(pod={"containers": []})), WHERE + "spec.template.spec.containers is missing"),
        "one container": (
            stream(job(pod={"containers": container()})),
            WHERE + "spec.template.spec.containers is not a list",
        ),
        "nameless container": (stream(job("migrate", {"image": "a"})), WHERE + "spec.template.spec.containers[0].name"),
        "list of labels": (
            stream(job(pod_metadata={"labels": ["a"]})),
            WHERE + "spec.template.metadata.labels is not a",
        ),
    },
)
def test_bad_input_is_named(data, message):
    assert message in refusal(data if isinstance(data, bytes) else data.encode())


@table(
    "data, flags, code",
    {
        "a bad document after good ones": (CLEAN + "---\nkind: Job\nx: [", (), 1),
        "an alias bomb": (BOMB + CLEAN, (), 1),
        "a name that drives the terminal": (CLEAN.replace("name: migrate", r'name: "a\n\e[2J"', 1), (), 1),
        "a bad flag": (CLEAN, ("--nameing=keep",), 2),
    },
)
def test_a_failure_is_one_line_and_no_manifests(data, flags, code):
    result = run(data.encode(), *flags)
    assert (result.returncode, result.stdout) == (code, b"")
    (line,) = result.stderr.decode().splitlines()
    assert line.startswith("jobledger: ")
    assert line.isprintable()
    assert "internal error" not in line


def test_the_renderer_imports_nothing_heavy(rules):
    flag = rules({"patch": [{"op": "add", "path": "/spec/backoffLimit", "value": 1}]})
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--explain", flag, *RECORD]
    result = subprocess.run(command, input=stream(JOB, job("h", annotations=HOOK)), capture_output=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.decode().splitlines()}
    assert "yaml" in imported
    assert not imported & {"urllib3", "pydantic", "click", "rich"}


def test_a_plain_render_imports_no_rule_that_it_was_not_asked_for():
    def imported(*flags: str) -> set[str]:
        given = stream(JOB, job("h", container(args=["job/migrate"]), annotations=HOOK))
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], *flags]
        result = subprocess.run(command, input=given, capture_output=True, check=True)
        modules = (line.rpartition("|")[2].strip() for line in result.stderr.decode().splitlines())
        return {module.rpartition(".")[2] for module in modules if module.startswith("jobledger")}

    asked_for = {"managed", "recording", "injection", "durations", "cron"}
    assert imported("--managed", "--repeat=period=1h,iterations=2", "--time-zone=UTC", *RECORD) >= asked_for
    assert not imported() & {*asked_for, "after", "unhook", "explain", "order", "krm"}
