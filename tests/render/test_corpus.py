"""Real charts. kubectl, not the renderer's reader, is the judge of what changed."""

import re
import shutil
from pathlib import Path

import pytest

from jobledger.core.manifest.tree import dotted, walk
from tests.render.judge import as_kubernetes_reads, documents
from tests.render.support import HASH, RECORD, Object, name_of, render_bytes, render_once

Change = tuple[str, Object, Object]

_OWN = r"metadata\.(name|generateName|(labels|annotations)\.jobledger\.dev/(hash|stem|version))"
INTENDED = re.compile(
    rf"(spec\.jobTemplate\.)?({_OWN}|spec\.("
    r"ttlSecondsAfterFinished"
    r"|template\.metadata\.(name|labels\.(helm\.sh/)?chart|annotations\.container\.apparmor\..*)"
    r"|template\.spec\.containers\[\d+\]\.(name|terminationMessagePolicy)))"
)


@pytest.fixture(scope="module", params=["helm", "apply"])
def changes(request: pytest.FixtureRequest, corpus: Path) -> dict[str, tuple[bytes, list[Change]]]:
    """For each stream: its output, and the objects whose bytes changed. Under `apply`, hooks are renamed too."""
    if not shutil.which("kubectl"):
        pytest.skip("needs kubectl; run ci/test")
    outputs, pairs = {}, []
    for file in sorted(corpus.rglob("*.yaml")):
        outputs[file.name] = render_bytes(file.read_bytes(), f"--target={request.param}")
        both = zip(documents(file.read_bytes()), documents(outputs[file.name]), strict=True)
        pairs += [(file.name, before, after) for before, after in both if before != after]
    names, before, after = zip(*pairs, strict=True)
    found = list(zip(names, as_kubernetes_reads(before), as_kubernetes_reads(after), strict=True))
    return {name: (output, [each for each in found if each[0] == name]) for name, output in outputs.items()}


def leaves(manifest: Object) -> Object:
    return {dotted(path): value for path, value in walk(manifest) if not isinstance(value, dict | list | None)}


def renamed(objects: list[Change]) -> dict[str, str]:
    return {name_of(old): name_of(new) for _, old, new in objects if name_of(old) != name_of(new)}


def is_intended(path: str, before: Object, after: Object) -> bool:
    """Whether a Job may differ so. A label or a `parallelism` may be added as Kubernetes would have added it."""
    owner, is_label, key = path.partition("metadata.labels.")
    inherited = is_label and not any(other.startswith(owner + is_label) for other in before)
    if inherited and after[path] == after.get(f"{owner}spec.template.metadata.labels.{key}", after["metadata.name"]):
        return True
    return bool(INTENDED.fullmatch(path)) or (path, before.get(path), after.get(path)) == ("spec.parallelism", None, 1)


def with_old_names(value: object, names: dict[str, str]) -> object:
    for old, new in names.items():
        value = value.replace(new, old) if isinstance(value, str) else value
    return value


def test_only_the_intended_fields_change(changes):
    unintended = []
    for file, (_, objects) in changes.items():
        for _, old, new in objects:
            before, after = leaves(old), leaves(new)
            assert before != after, f"{file}: {name_of(old)} lost its bytes for nothing"
            for path in (path for path in before | after if before.get(path) != after.get(path)):
                follows = re.search(r"\.(args|command|env|resourceNames)\[", path) and (
                    with_old_names(after.get(path), renamed(objects)) == before.get(path)
                )
                if not follows and not (old["kind"].endswith("Job") and is_intended(path, before, after)):
                    unintended.append((file, name_of(old), path))
    assert not unintended


def test_no_reference_dangles(changes):
    """An old name may remain only as a namesake's: as the whole value of a field that names some other thing."""
    namesake = re.compile(
        r"""\s*(- )?["']?(name|secretName|serviceAccount(Name)?|jobledger\.dev/stem|app|component"""
        r"""|app\.kubernetes\.io/(name|component)|container\.apparmor\S+|hook-image-\S+)["']?: .*|\s*#.*"""
    )
    left = set()
    for file, (output, objects) in changes.items():
        if names := "|".join(map(re.escape, renamed(objects))):
            pattern = re.compile(rf"(?<![\w.-])({names})(?![\w.-])")
            lines = [line for line in output.decode().splitlines() if pattern.search(line)]
            left |= {(file, line.strip()) for line in lines if not namesake.fullmatch(line)}
    assert not left


def test_every_new_name_is_a_jobs(changes):
    followed = 0
    for output, objects in changes.values():
        used = re.findall(rf"(?:job/|job-wr\W+|,)([a-z0-9.-]+-{HASH})", output.decode())
        assert set(used) <= set(renamed(objects).values())
        followed += len(used)
    assert followed


@pytest.mark.parametrize(
    "flags", [RECORD, ("--target=argocd", *RECORD), ("--target=create",)], ids=["helm", "argocd", "create"]
)
def test_no_stream_is_refused_and_a_second_pass_changes_nothing(corpus, flags):
    for file in sorted(corpus.glob("*.yaml")):
        if ".bumped" not in file.name:
            assert b"jobledger.dev/hash" in render_bytes(file.read_bytes(), *flags)


def plain_names(file: Path, *flags: str) -> set[str]:
    return set(re.findall(rf"(?m)^  name: ([a-z0-9.-]+-{HASH})$", render_once(file.read_bytes(), *flags).decode()))


@pytest.mark.parametrize("chart", ["kong", "openfga-plain", "temporal"])
def test_a_version_bump_keeps_the_plain_jobs_name(corpus, chart, rules):
    flag = rules({"name": "rel-temporal-schema-*", "stem": "rel-temporal-schema"})
    names = plain_names(corpus / f"{chart}.yaml", flag)
    assert len(names) == 1
    assert plain_names(corpus / f"{chart}.bumped.yaml", flag) == names


def test_both_helms_give_the_same_name(corpus):
    names = [plain_names(corpus / f"extra/openfga-plain.helm{major}-stdin.yaml") for major in (3, 4)]
    assert names[0] == names[1] != set()
