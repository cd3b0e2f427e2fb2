"""Manifests and rules files. A render either refuses in its own words, or agrees with Helm on what it was given."""

import json
import subprocess
from collections.abc import Generator
from contextlib import suppress
from random import Random
from typing import Any

from fuzzers.trees import ODD_VALUES, damaged
from jobledger.core.manifest.patch import Operation
from jobledger.core.manifest.tree import walk
from jobledger.core.policy.options import DEFINITIONS
from jobledger_postrender.checks import findings
from jobledger_postrender.entrypoints.explain import explain
from jobledger_postrender.errors import RenderError
from jobledger_postrender.pipeline import render
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.rules_file import parse_rules
from tests.render import support
from tests.render.judge import as_kubernetes_reads
from tests.render.support import HOOK, RECORD, deployment, job, mounting, options, render_once, resource, shell

JOB = """\
# Source: shop/job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  labels: &labels
    app: shop
  annotations:
    note: text
spec:
  ttlSecondsAfterFinished: 5
  template:
    metadata:
      labels:
        <<: *labels
        chart: shop-1
    spec:
      containers:
      - name: main
        image: app:1
        env: [{name: A, value: b}]
        args:
        - word
        - |
          echo one
          kubectl logs job/migrate
      restartPolicy: Never
"""
SERVICE = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  selector:\n    job-name: migrate\n"
MARKS = [*"\n\r\t :-#'\"\\|>?,[]{}&*!%@`~=\0\x7f\x85\xa0\u2028\u2029\ufeff\ufffd😀", "\r\n", "\n\n", ": ", "- ", " #"]
MARKS += ["? ", "&a ", "*a", "*labels", "&labels ", "<<: ", "|+", "|-", ">+", "|2", "\\\n", "\\x41", "\\ud800", "\\/"]
TAGS = ["str", "int", "float", "bool", "null", "binary", "map", "seq", "set", "merge", "timestamp"]
MARKS += [f"!!{tag} " for tag in TAGS] + ["! ", "!x "]
LINES = ["<<: *labels", "<<: [*labels, {app: b}]", "'<<': {a: b}", "<<: {kind: Job}", "kind: Pod", '"kind": Job', "# c"]
LINES += ["? a", ": b", "a: |+", "a: >", "a: &a", "b: *a", "*a : c", "- x", "name: other", "labels:", "a: 'b", "c'", ""]
SEPARATORS = ["---", "--- # c", "---#c", "---\t", "---\r", "...\n---", "... # c\n---", "---\n---", "---\n\ufeff"]
SEPARATORS += ["...\n%YAML 1.1\n---", "...\n%TAG ! tag:a,1:\n---", "---\n...\n---", "\n\n---", "----", "--- |", "..."]
SYLLABLES = [*"0011789+-._:eExXoObB", "y", "No", "null", "~", ".inf", "2024-01-01", "9" * 18, "f" * 16, "<<", "aGk="]
SYLLABLES += ["e7", ".1234"]

MOUNT, VOLUME = mounting("files")
CHART = [
    job(
        "migrate", shell("app", env={"JOB_NAME": "seed"}, **MOUNT), pod=VOLUME, pod_metadata={"labels": {"chart": "a"}}
    ),
    job("seed", shell("a"), shell("b", "proxy"), annotations=options(sidecars="proxy"), spec={"completions": 2}),
    job("check", shell("kubectl wait job/seed"), annotations=HOOK, pod={"serviceAccountName": "shop"}),
    job("late", annotations=HOOK | options(unhook="true")),
    support.cronjob(job("nightly")),
    resource("ManagedJob", "own", "jobledger.dev/v1alpha1", spec={"jobTemplate": {"spec": job()["spec"]}}),
    resource("ConfigMap", "files", data={"run.sh": "kubectl logs -l job-name=seed"}),
    resource("Role", "r", rules=[{"apiGroups": ["batch"], "resources": ["jobs"], "resourceNames": ["seed"]}]),
    resource("NetworkPolicy", "n", spec={"podSelector": {"matchLabels": {"chart": "a", "job-name": "seed"}}}),
    deployment(shell("app"), annotations=options(after="own"), serviceAccountName="shop"),
]


def _scalar(random: Random) -> str:
    return "".join(random.choices(SYLLABLES, k=random.randint(1, 4)))


def _mutated(text: str, random: Random, times: int) -> str:
    for _ in range(times):
        lines = text.split("\n")
        line = lines[row := random.randrange(len(lines))]
        indent, column = line[: len(line) - len(line.lstrip())], random.randint(0, len(line))
        key, _, value = line.rpartition(" ")
        lines[row] = random.choice(
            [
                line[:column] + random.choice(MARKS) + line[column:],
                line + random.choice(MARKS),
                f"{key} {random.choice(MARKS)}{value}",
                f"{key} {random.choice(['', '', *MARKS[-13:]])}{_scalar(random)}",
                f"{indent}{_scalar(random)}: a\n{line}",
                f"{indent}{random.choice(LINES)}\n{line}",
                f"{line}\n{random.choice(lines)}",
            ]
        )
        text = "\n".join(lines)
    return text


def _is_rounded(value: Any) -> bool:
    """Helm's `fromYaml` takes every number through a float, which a deploy does not."""
    return any(isinstance(part, int | float) and abs(part) >= 2**53 for _, part in walk(value))


def _news(data: bytes) -> str:
    """The lines that make this case what it is, by their numbers."""
    known = (JOB + SERVICE).encode().split(b"\n")
    return str({number: line for number, line in enumerate(data.split(b"\n"), 1) if line not in known})


def _rendered(data: bytes) -> bytes | None:
    with suppress(RenderError):
        return render_once(data)
    return None


def _from_values(objects: list[Any]) -> list[Any] | None:
    """The render of Helm's own reading, which takes no YAML to be read or written."""
    result = _rendered(json.dumps(objects).encode())
    return result and json.loads(result)


def document(random: Random) -> Generator[bytes, Any, None]:
    data = _mutated(JOB, random, random.randint(1, 3)).encode()
    if (result := _rendered(data)) and (given := (yield data)) and not _is_rounded(given):
        assert render_once(result) == result, f"a second render changes {_news(data)}"
        assert [(yield result)] == _from_values([given]), f"Helm reads {_news(data)} otherwise"


def stream(random: Random) -> None:
    parts = [_mutated(text, random, random.randint(0, 1)) for text in random.sample([JOB, SERVICE, "# c\n"], 3)]
    text = "".join(f"{random.choice(SEPARATORS)}\n{part}" for part in parts)
    encoding = random.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16"])
    data = text.replace("\n", random.choice(["\n", "\n", "\r\n"])).encode(encoding)
    if result := _rendered(data):
        try:
            given = as_kubernetes_reads([data])
        except subprocess.CalledProcessError:
            return
        assert as_kubernetes_reads([result]) == _from_values(given), (
            f"Kubernetes reads {_news(text.encode())} otherwise"
        )


def rules(random: Random) -> None:
    """Misshapen objects, under odd options and patches."""
    chart = CHART
    for _ in range(random.randint(0, 3)):
        chart, _ = damaged(chart, random)
    pointers = [Operation("remove", path).as_json()["path"] for path, _ in walk(CHART[0])] + ["/a", "/spec/a", "/-", 1]
    step = {
        "op": random.choice(["add", "copy", "move", "remove", "replace", "test"]),
        "value": random.choice(ODD_VALUES),
    }
    step |= {"from": random.choice(pointers), "path": random.choice(pointers)}
    steps = [step, step | {"path": f"{step['path']}2"}] * random.choice([1, 1, 200])
    entry = random.choice([{}, {"patch": steps}, {random.choice(list(DEFINITIONS)): random.choice(ODD_VALUES)}])
    file = {"rules": [{"name": "migrate", **entry}]}
    text = json.dumps(damaged(file, random)[0] if random.random() < 0.2 else file, indent=1)
    flags = random.choice([RECORD, (*RECORD, "--managed"), (*RECORD, "--target=argocd")])
    with suppress(RenderError):
        parsed = parse_rules(_mutated(text, random, random.random() < 0.1).encode(), "rules.yaml")
        settings: Settings = support.parse_arguments(flags, "fuzz").settings._replace(rules=parsed)
        data = json.dumps(chart).encode() if random.random() < 0.5 else "\n---\n".join(map(json.dumps, chart)).encode()
        result = render(data, settings)
        result.output(), explain(result, settings), findings(data, settings)
