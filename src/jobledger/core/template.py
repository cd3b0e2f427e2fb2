"""Rules for the pod template that do not depend on the Job's name. Patches are relative to its `spec`."""

from collections.abc import Iterable, Iterator

from jobledger.core import keys
from jobledger.core.containers import POD
from jobledger.core.patch import Operation, discard, insert
from jobledger.core.tree import Tree, mapping, sequence, walk

CHART_LABELS = ("helm.sh/chart", "chart")

_METADATA = ("template", "metadata")


def drop_chart_version(spec: Tree, policies: Iterable[Tree]) -> Iterator[Operation]:
    """Remove what only echoes the chart's version. A label that something relies on does more than that."""
    labels = mapping(spec, *_METADATA, "labels")
    if present := [key for key in CHART_LABELS if key in labels]:
        readers = [spec.get("selector"), mapping(spec, *POD), *policies]
        echoes = [key for key in present if not _is_read(key, labels[key], readers)]
        yield from discard(spec, (*_METADATA, "labels"), *echoes)
    yield from discard(spec, _METADATA, "name")


def _is_read(key: str, value: object, readers: list[object]) -> bool:
    return any(
        found == f"metadata.labels['{key}']"
        or (path[-2:] == ("matchLabels", key) and found == value)
        or (isinstance(found, dict) and found.get("key") == key and "operator" in found)
        for path, found in walk(readers)
    )


def drop_helm_filename(spec: Tree) -> Iterator[Operation]:
    """Helm 4's note of the source file reaches the pod through an alias, and Helm would not find it there."""
    return discard(spec, (*_METADATA, "annotations"), keys.HELM_FILENAME)


def make_sidecars(spec: Tree, names: Iterable[str]) -> Iterator[Operation]:
    """Turn containers into native sidecars. They go last, so they start after the init containers as before."""
    wanted = set(names)
    moved = {i: c for i, c in enumerate(sequence(spec, *POD, "containers")) if c["name"] in wanted}
    yield from (Operation("remove", (*POD, "containers", index)) for index in reversed(moved))
    sidecars = [container | {"restartPolicy": "Always"} for container in moved.values()]
    yield from insert(spec, (*POD, "initContainers"), len(sequence(spec, *POD, "initContainers")), sidecars)
