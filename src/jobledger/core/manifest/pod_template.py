"""Rules for the pod template that do not depend on the Job's name. Patches are relative to its `spec`."""

from collections.abc import Iterable, Iterator

from jobledger.core import keys
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.patch import Operation, discard, insert
from jobledger.core.manifest.tree import Tree, mapping, sequence, text, walk

CHART_LABELS = ("helm.sh/chart", "chart")

_METADATA = ("template", "metadata")


def chart_selectors(objects: Iterable[Tree]) -> list[Tree]:
    """The label selectors in these trees that read a chart label."""
    trees = (found for _, found in walk(list(objects)) if isinstance(found, dict))
    selectors = (found for found in trees if "matchLabels" in found or "matchExpressions" in found)
    return [found for found in selectors if not _keys_read(found).isdisjoint(CHART_LABELS)]


def drop_chart_version(spec: Tree, selectors: list[Tree]) -> Iterator[Operation]:
    """Remove what only echoes the chart's version. A label that something relies on does more than that."""
    labels = mapping(spec, *_METADATA, "labels")
    if present := [key for key in CHART_LABELS if key in labels]:
        picking = [found for found in (*chart_selectors([spec]), *selectors) if _may_pick(found, labels)]
        read = {key for selector in picking for key in _keys_read(selector)}
        fields = {text(found, "fieldPath") for _, found in walk(mapping(spec, *POD))}
        echoes = [key for key in present if key not in read and f"metadata.labels['{key}']" not in fields]
        yield from discard(spec, (*_METADATA, "labels"), *echoes)
    yield from discard(spec, _METADATA, "name")


def _keys_read(selector: Tree) -> set[str]:
    return {*mapping(selector, "matchLabels"), *(text(e, "key") for e in sequence(selector, "matchExpressions"))}


def _may_pick(selector: Tree, labels: Tree) -> bool:
    wanted = mapping(selector, "matchLabels")
    return all(labels.get(key) == value for key, value in wanted.items() if key not in keys.JOB_NAME_LABELS)


def drop_blanks(spec: Tree) -> Iterator[Operation]:
    """Remove empty places that the API server fills in, and that the hash takes for absent.

    If a chart stopped writing `labels: {}`, the upgrade would delete the generated labels with it, and fail.
    """
    if not any(mapping(spec, *_METADATA).values()):
        yield from discard(spec, ("template",), "metadata")
    elif not mapping(spec, *_METADATA, "labels"):
        yield from discard(spec, _METADATA, "labels")
    if spec.get("selector") is None:
        yield from discard(spec, (), "selector")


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
