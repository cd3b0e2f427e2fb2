"""Where an object has its pod, and which other objects that pod names."""

from collections.abc import Iterator

from jobledger.core.manifest.tree import Path, Tree, walk
from jobledger_postrender.model.manifest import WORKLOADS, Manifest
from jobledger_postrender.stream.sources import KIND_BY_FIELD

_KIND_BY_NAME_FIELD = {
    "serviceAccountName": "ServiceAccount",
    "serviceAccount": "ServiceAccount",
    "priorityClassName": "PriorityClass",
    "runtimeClassName": "RuntimeClass",
}


def template_path(manifest: Manifest) -> Path | None:
    """Where the `metadata` and `spec` of its pods are, if it is of a kind known to have any."""
    if manifest.is_a("apps", *WORKLOADS) or manifest.is_a("batch", "Job"):
        return ("spec", "template")
    if manifest.holds_a_job:
        return ("spec", "jobTemplate", "spec", "template")
    return () if manifest.is_a("", "Pod") else None


def named_by(pod: Tree) -> Iterator[tuple[str, Path]]:
    """The kind of each object that a pod's spec names, and the path of the name."""
    for path, value in walk(pod):
        if not (path and isinstance(value, str)):
            continue
        parent = str(path[-2]) if len(path) > 1 else ""
        if len(path) == 1 and path[0] in _KIND_BY_NAME_FIELD:
            yield _KIND_BY_NAME_FIELD[str(path[0])], path
        elif path[-1] in ("name", "secretName") and parent in KIND_BY_FIELD:
            yield KIND_BY_FIELD[parent], path
        elif path[0] == "imagePullSecrets":
            yield "Secret", path
        elif (parent, path[-1]) == ("persistentVolumeClaim", "claimName"):
            yield "PersistentVolumeClaim", path
