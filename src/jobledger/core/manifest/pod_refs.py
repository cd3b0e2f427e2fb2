"""Where an object has its pod, and which other objects that pod names."""

from collections.abc import Iterator
from typing import NamedTuple

from jobledger.core.manifest.metadata import WORKLOADS, holds_a_job, is_a
from jobledger.core.manifest.tree import Path, Tree, text, walk

CONFIG_MAP_FIELDS = ("configMap", "configMapRef", "configMapKeyRef")
_SECRET_FIELDS = ("secret", "secretRef", "secretKeyRef")
# By the last two steps on the way to the name.
_KINDS: dict[Path, str] = {
    **{(field, key): "ConfigMap" for field in CONFIG_MAP_FIELDS for key in ("name", "secretName")},
    **{(field, key): "Secret" for field in _SECRET_FIELDS for key in ("name", "secretName")},
    ("persistentVolumeClaim", "claimName"): "PersistentVolumeClaim",
    ("serviceAccountName",): "ServiceAccount",
    ("serviceAccount",): "ServiceAccount",
    ("priorityClassName",): "PriorityClass",
    ("runtimeClassName",): "RuntimeClass",
}


class Reference(NamedTuple):
    kind: str
    name: str
    path: Path
    """Of the name, in the pod's spec."""


def template_path(value: Tree) -> Path | None:
    """Where the `metadata` and `spec` of its pods are, if it is of a kind known to have any."""
    if is_a(value, "apps", *WORKLOADS) or is_a(value, "batch", "Job"):
        return ("spec", "template")
    if holds_a_job(value):
        return ("spec", "jobTemplate", "spec", "template")
    return () if is_a(value, "", "Pod") else None


def references(pod: Tree, *kinds: str) -> Iterator[Reference]:
    """Those to objects of these kinds, or of any."""
    for path, name in walk(pod):
        if name and isinstance(name, str):
            kind = "Secret" if path[0] == "imagePullSecrets" else _KINDS.get(path[-2:])
            if kind and (kind in kinds or not kinds):
                yield Reference(kind, name, path)


def config_references(pod: Tree) -> Iterator[Reference]:
    """Those whose data the pod reads. Where a chart writes both, `name` counts and `secretName` does not."""
    for found in references(pod, "ConfigMap", "Secret"):
        if found.path[0] != "imagePullSecrets" and text(pod, *found.path[:-1], "name") in ("", found.name):
            yield found
