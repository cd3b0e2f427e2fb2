"""Every place in one object that names a Job: in its structure, its containers and its other text."""

import re
from collections.abc import Collection, Iterator

from jobledger.core import keys
from jobledger.core.containers import all_containers
from jobledger.core.tree import Path, Tree, sequence, text, walk
from jobledger_postrender.inputs import Inputs, entries
from jobledger_postrender.manifest import Manifest
from jobledger_postrender.references.containers import Context, Mention, Passage, passages_of
from jobledger_postrender.references.shell import Word

_JOB_LABELS = ("job-name", keys.JOB_NAME)
_WORKLOADS = ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")


def contexts(manifest: Manifest, inputs: Inputs) -> Iterator[Context]:
    """The object's text, grouped as it is read at run time."""
    if manifest.is_a("", "ConfigMap", "Secret"):
        yield from (Context([_entry(manifest, path, entry)]) for path, entry in entries(manifest.value))
        return
    read: set[Path] = set()
    for path, value in walk(manifest.value):
        if isinstance(value, dict) and isinstance(value.get("containers"), list):
            for where, container in all_containers(value):
                own = list(passages_of(manifest, (*path, *where), container))
                read.update(part for passage in own for part, _ in passage.parts if part)
                yield Context(own + _given(manifest, value, container, inputs), container)
        elif isinstance(value, str) and path not in read and "job" in value.lower():
            yield Context([Passage(manifest, [(path, value)])])


def _entry(source: Manifest, path: Path, entry: str) -> Passage:
    key = str(path[1])
    return Passage(source, [(path, entry)], key if key.isidentifier() and "\n" not in entry.strip() else "")


def _given(manifest: Manifest, pod: Tree, container: Tree, inputs: Inputs) -> list[Passage]:
    """The entries of ConfigMaps and Secrets that reach a container."""
    mounted = [text(mount, "name") for mount in sequence(container, "volumeMounts")]
    volumes = [volume for volume in sequence(pod, "volumes") if text(volume, "name") in mounted]
    used = inputs.of({"container": container, "volumes": volumes}, manifest.namespace)
    return [_entry(found.source, path, entry) for found in used for path, entry in found.entries().items()]


def structured(manifest: Manifest) -> Iterator[Mention]:
    """Fields that hold a Job's name by their schema."""
    for path, value in walk(manifest.value):
        if not isinstance(value, dict) or not path:
            continue
        fields: list[Path] = []
        namespace = None
        if value.get("kind") == "Job" and _in_batch(value):
            fields, namespace = [("name",)], text(value, "namespace") or None
        elif value.get("key") in _JOB_LABELS:
            fields = [("values", index) for index in range(len(sequence(value, "values")))]
        elif _grants_jobs(value):
            fields = [("resourceNames", index) for index in range(len(sequence(value, "resourceNames")))]
        elif _selects_job_pods(manifest, path):
            fields = [(label,) for label in _JOB_LABELS if label in value]
        for field in fields:
            yield Mention(manifest, (*path, *field), Word(0, text(value, *field), namespace))


def _in_batch(reference: Tree) -> bool:
    group = text(reference, "apiVersion").partition("/")[0] or text(reference, "apiGroup")
    return group in ("", "batch")


def _grants_jobs(rule: Tree) -> bool:
    resources = [str(resource).partition("/")[0] for resource in sequence(rule, "resources")]
    in_batch = any(group in ("batch", "*") for group in sequence(rule, "apiGroups"))
    return in_batch and ("jobs" in resources or "*" in resources)


def grants_more_than_jobs(rule: Tree) -> bool:
    """Whether an RBAC rule's `resourceNames` also name objects that keep their names."""
    return any(str(resource).partition("/")[0] != "jobs" for resource in sequence(rule, "resources"))


def _selects_job_pods(manifest: Manifest, path: Path) -> bool:
    if path[-1] == "labels":
        return manifest.kind == "Job" and path[0] == "spec"
    # A workload's own selector picks its own pods, and cannot be changed.
    own_selector = manifest.kind in _WORKLOADS and path[:2] == ("spec", "selector")
    return not own_selector and (path[-1] == "matchLabels" or str(path[-1]).lower().endswith("selector"))


def hostnames(manifest: Manifest, indexed: Collection[tuple[str, str]]) -> Iterator[Mention]:
    """The pods of an Indexed Job are found as `<job>-<index>.<subdomain>`."""
    for name, subdomain in indexed:
        pattern = rf"(?<![\w.-]){re.escape(name)}-(?:\d+|\$[\w{{}}()]+)\.{re.escape(subdomain)}(?![\w-])"
        for path, value in walk(manifest.value):
            if isinstance(value, str) and name in value:
                yield from (Mention(manifest, path, Word(m.start(), name)) for m in re.finditer(pattern, value))
