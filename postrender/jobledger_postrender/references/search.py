"""Every place in one object that names a Job: in its structure, its containers and its other text."""

import re
from collections.abc import Collection, Iterator

from jobledger.core import keys
from jobledger.core.identity.inputs import entries
from jobledger.core.manifest.containers import all_containers
from jobledger.core.manifest.metadata import WORKLOADS
from jobledger.core.manifest.tree import Path, Tree, sequence, text, walk
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.references.context import Context, Mention, Passage, may_name_a_job, passages_of
from jobledger_postrender.references.shell import Word
from jobledger_postrender.stream.sources import Inputs

# Their values look like `job/NAME` only by chance.
_NEVER_COMMANDS = ("image", "key", "mountPath", "name", "path", "repository", "subPath", "workingDir")
_HOSTNAME = r"(?<![\w.-])([a-z0-9-]{1,63})-(?:\d+|%[ds]|[${][\w{}()]{1,40})\.([a-z0-9-]+)(?![\w-])"


def contexts(manifest: Manifest, inputs: Inputs) -> Iterator[Context]:
    return (Context(*group) for group in _grouped(manifest, inputs) if may_name_a_job(*group))


def _grouped(manifest: Manifest, inputs: Inputs) -> Iterator[tuple[list[Passage], Tree]]:
    """The object's text, grouped as it is read at run time, with the container that reads it."""
    if manifest.is_a("", "ConfigMap", "Secret"):
        yield from (([_entry(manifest, path, entry)], {}) for path, entry in entries(manifest.value))
        return
    read: set[Path] = set()
    pods: dict[Path, Tree] = {}
    for path, value in walk(manifest.value):
        if isinstance(value, dict):
            pods.update(((*path, *where), value) for where, _ in all_containers(value))
            # Custom resources have containers outside pods too.
            if path in pods or ("image" in value and not value.keys().isdisjoint(("command", "args", "env"))):
                own = list(passages_of(manifest, path, value))
                read.update(part for passage in own for part, _ in passage.parts if part)
                yield own + _given(manifest, pods.get(path, {}), value, inputs), value
        elif isinstance(value, str) and "job" in value.lower() and path not in read and _may_be_command(path, value):
            yield [Passage(manifest, [(path, value)])], {}


def _may_be_command(path: Path, value: str) -> bool:
    """A lone word, as in `kind: Job`, is none."""
    return not value.isalpha() and path[-1] not in _NEVER_COMMANDS and not str(path[-1]).startswith(keys.PREFIX)


def _entry(source: Manifest, path: Path, entry: str) -> Passage:
    key = str(path[1])
    return Passage(source, [(path, entry)], key if key.isidentifier() and "\n" not in entry.strip() else "")


def _given(manifest: Manifest, pod: Tree, container: Tree, inputs: Inputs) -> list[Passage]:
    """The entries of ConfigMaps and Secrets that reach a container."""
    mounted = [text(mount, "name") for mount in sequence(container, "volumeMounts")]
    volumes = [volume for volume in sequence(pod, "volumes") if text(volume, "name") in mounted]
    used = inputs.of({"containers": [container], "volumes": volumes}, manifest.namespace)
    return [_entry(found.source, path, entry) for found in used for path, entry in found.entries().items()]


def structured(manifest: Manifest) -> Iterator[Mention]:
    """Fields that hold a Job's name by their schema."""
    is_workload = manifest.kind in WORKLOADS
    for path, value in walk(manifest.value):
        # A workload's own selector picks its own pods, and cannot be changed.
        if not isinstance(value, dict) or not path or (is_workload and path[:2] == ("spec", "selector")):
            continue
        is_reference = value.get("kind") == "Job" and _in_batch(value) and path[-2:-1] != ("containers",)
        namespace = text(value, "namespace") or None if is_reference else None
        for field in [("name",)] if is_reference else _listed_names(manifest, path, value):
            yield Mention(manifest, (*path, *field), Word(0, text(value, *field), namespace))


def _listed_names(manifest: Manifest, path: Path, value: Tree) -> list[Path]:
    field = "values" if value.get("key") in keys.JOB_NAME_LABELS else "resourceNames"
    if field == "values" or (field in value and _grants_jobs(value)):
        return [(field, index) for index in range(len(sequence(value, field)))]
    return [(label,) for label in keys.JOB_NAME_LABELS if label in value and _selects_job_pods(manifest, path)]


def _in_batch(reference: Tree) -> bool:
    group = text(reference, "apiVersion").partition("/")[0] or text(reference, "apiGroup") or text(reference, "group")
    return group in ("", "batch")


def _grants_jobs(rule: Tree) -> bool:
    resources = [str(resource).partition("/")[0] for resource in sequence(rule, "resources")]
    in_batch = any(group in ("batch", "*") for group in sequence(rule, "apiGroups"))
    return in_batch and ("jobs" in resources or "*" in resources)


def _selects_job_pods(manifest: Manifest, path: Path) -> bool:
    if path[-1] == "labels":
        return manifest.is_a("batch", "Job")
    return path[-1] == "matchLabels" or str(path[-1]).lower().endswith("selector")


def hostnames(manifest: Manifest, indexed: Collection[tuple[str, str]]) -> Iterator[Mention]:
    """The pods of an Indexed Job are found as `<job>-<index>.<subdomain>`."""
    if not indexed:
        return
    strings = {path: value for path, value in walk(manifest.value) if isinstance(value, str)}
    for path, value in (strings | dict(entries(manifest.value))).items():
        for match in re.finditer(_HOSTNAME, value):
            if (match[1], match[2]) in indexed:
                yield Mention(manifest, path, Word(match.start(), match[1], ""))
