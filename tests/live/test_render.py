"""The real API server's verdict on what the post-renderer emits, and on what its hash takes for equal."""

import json
import re

import pytest

from tests.live.harness import Namespace
from tests.render.judge import as_kubernetes_reads, documents
from tests.render.spellings import APART, EQUAL
from tests.render.support import HOOK, RECORD, Object, container, job, merged, name_of, render_once, rendered, stream

# The two ways that kubectl, Argo CD and Flux update an object.
WAYS = {"patch": ("apply",), "server-side": ("apply", "--server-side")}


def submit(ns: Namespace, command: tuple[str, ...], manifests: list[Object]) -> tuple[set[str], str]:
    """The names of the Jobs that the API server took, and what it said of the others."""
    text = "\n".join(map(json.dumps, manifests))
    result = ns.kubectl(*command, "--filename=-", "--output=name", stdin=text, check=False)
    return {line.removeprefix("job.batch/") for line in result.stdout.split()}, result.stderr


def both_ways(pairs: dict[str, tuple[Object, Object]]) -> list[tuple[str, Object, Object]]:
    slugs = {re.sub(r"\W", "-", title.lower()): pair for title, pair in pairs.items()}
    return [row for slug, (a, b) in slugs.items() for row in ((slug, a, b), (f"{slug}-back", b, a))]


def idle(manifest: Object, name: str) -> Object:
    """Named, and left to a controller that does not exist, so that it starts no pod and is not suspended."""
    return merged(manifest, {"metadata": {"name": name}, "spec": {"managedBy": "example.com/nobody"}})


@pytest.mark.parametrize("way", WAYS)
def test_each_spelling_of_a_job_upgrades_to_the_other(ns, way):
    rows = both_ways(EQUAL)
    before, after = (rendered([idle(row[side], row[0]) for row in rows]) for side in (1, 2))
    names = set(map(name_of, before))
    assert names == set(map(name_of, after))
    for manifests in (before, after):
        taken, errors = submit(ns, WAYS[way], manifests)
        assert taken == names, errors


def test_each_spelling_of_a_job_upgrades_to_the_other_under_helm(ns, helm, tmp_path):
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: spellings, version: 1.0.0}")
    rows, made = both_ways(EQUAL), []
    for side in (1, 2):
        (chart / "templates/jobs.yaml").write_bytes(render_once(stream(*(idle(row[side], row[0]) for row in rows))))
        helm("upgrade", "--install", "spellings", chart)
        made.append({each["metadata"]["uid"] for each in ns.items("jobs")})
    assert len(made[0]) == len(rows)
    assert made[0] == made[1]


def test_look_alikes_are_rightly_kept_apart(ns):
    refused = set()
    for way, command in WAYS.items():
        rows = both_ways(APART)
        names = {f"{way}.{name}" for name, _, _ in rows}
        taken, errors = submit(ns, command, [idle(first, f"{way}.{name}") for name, first, _ in rows])
        assert taken == names, errors
        taken, _ = submit(ns, command, [idle(second, f"{way}.{name}") for name, _, second in rows])
        refused |= {name.partition(".")[2].removesuffix("-back") for name in names - taken}
    assert refused == {name for name, _, _ in both_ways(APART)[::2]}


@pytest.mark.parametrize("flags", [(), RECORD, ("--target=apply",)], ids=["helm", "record", "apply"])
def test_the_corpus_is_accepted_as_before(ns, corpus, flags):
    def objects(data: bytes) -> list[Object]:
        ours = re.compile(rb"(?m)^kind: (Cron)?Job\s*$|^  name: jobledger-recorder\.")
        found = as_kubernetes_reads([text for text in documents(data) if ours.search(text)])
        return [merged(each, {"metadata": {"namespace": ns.name}}) for each in found]

    def accepted(manifests: list[Object]) -> tuple[list[bool], str]:
        command = ("create", "--dry-run=server", "--validate=false", "--filename=-", "--output=name")
        result = ns.kubectl(*command, stdin="\n".join(map(json.dumps, manifests)), check=False)
        taken = {re.sub(r"\..*/", "/", line) for line in result.stdout.split()}
        return [f"{each['kind'].lower()}/{name_of(each)}" in taken for each in manifests], result.stderr

    checked = 0
    for file in sorted(corpus.rglob("*.yaml")):
        after = objects(render_once(file.read_bytes(), *flags))
        verdicts, errors = accepted(after)
        checked += sum(verdicts)
        if not all(verdicts):
            earlier = iter(accepted(objects(file.read_bytes()))[0])
            was_good = [next(earlier) if each["kind"].endswith("Job") else True for each in after]
            assert [now or not then for now, then in zip(verdicts, was_good, strict=True)] == [True] * len(after), (
                errors
            )
    assert checked


@pytest.mark.parametrize("settings_on", ["pod", "container"])
def test_the_recorder_passes_the_restricted_level(ns, settings_on):
    ns.cluster.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    either = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    own = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    main = container(securityContext=own | (either if settings_on == "container" else {}))
    pod = {"serviceAccountName": "default", "securityContext": either if settings_on == "pod" else {}}
    spec = rendered([job("migrate", main, annotations=HOOK, pod=pod)], *RECORD)[0]["spec"]["template"]["spec"]

    def complaint(pod_spec: Object) -> str:
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": pod_spec}
        return ns.kubectl("create", "--dry-run=server", "--filename=-", stdin=json.dumps(manifest), check=False).stderr

    assert complaint(spec) == ""
    (recorder,) = spec["initContainers"]
    assert "violates PodSecurity" in complaint(spec | {"initContainers": [recorder | {"securityContext": {}}]})
