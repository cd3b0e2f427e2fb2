"""How two versions of a Job differ, in words that give away no secret."""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from jobledger.core import keys
from jobledger.core.identity import names
from jobledger.core.identity.canonical import immutable_fields
from jobledger.core.manifest import sidecar
from jobledger.core.manifest.containers import POD, all_containers
from jobledger.core.manifest.patch import apply, discard
from jobledger.core.manifest.tree import Tree, mapping, sequence, text
from jobledger.core.text.excerpts import one_line

_GENERATED_LABELS = (*keys.JOB_NAME_LABELS, *keys.JOB_UID_LABELS)
_LONGEST_VALUE = 70
_MAPS = ("metadata", "labels", "annotations")
_FACETS = {"command": ("command", "args"), "env": ("env", "envFrom"), "resources": ("resources",)}
_RENDERED_SUFFIX = re.compile(r"-h[0-9a-f]{10}(-m)?\b")
_SNAPSHOT = re.compile(names.SNAPSHOT_PREFIX)
_STAND_IN_SUFFIX = re.compile(r"-h[0-9a-f]{10}-m\b")
# Passwords are written into variables, commands, headers, paths and drivers' options. Only these texts are shown.
_HARMLESS = re.compile(
    r"(\.(image|imagePullPolicy|restartPolicy|serviceAccountName|completionMode|priorityClassName|mountPath)"
    r"|\.(secretName|claimName|(configMap|configMapRef|secretRef)\.name)|ontainers\[\d+\]\.name"
    r"|\.labels\.(helm\.sh/chart|chart|app\.kubernetes\.io/version))$"
)


class Difference(NamedTuple):
    field: str
    change: str

    def __str__(self) -> str:
        return f"{self.field}: {self.change}"


def immutable_differences(live: Tree, wanted: Tree) -> list[Difference]:
    """What the API server would refuse to change in a Job's `spec`."""
    return list(_differences(_as_written(live), _as_written(wanted), "spec"))


def causes(old: Tree, new: Tree, old_name: str, new_name: str, *, same_references: bool = False) -> list[Difference]:
    """The same, less what rendering itself changes. With `same_references`, stand-ins count as their stems."""

    def unrendered(spec: Tree, name: str) -> Any:
        metadata = ("template", "metadata")
        spec = apply(spec, discard(spec, (*metadata, "labels"), "helm.sh/chart", "chart", keys.STEM))
        spec = apply(spec, discard(spec, metadata, "name"))
        for path, _ in all_containers(mapping(spec, *POD)):
            spec = apply(spec, discard(spec, (*POD, *path), "terminationMessagePolicy", "name"))
        spelling = _SNAPSHOT.sub("", json.dumps(_as_written(spec))).replace(name, _RENDERED_SUFFIX.sub("", name))
        return json.loads(_STAND_IN_SUFFIX.sub("", spelling) if same_references else spelling)

    return list(_differences(unrendered(old, old_name), unrendered(new, new_name), "spec"))


def _as_written(spec: Tree) -> Tree:
    spec = apply(spec, discard(spec, ("template", "metadata", "labels"), *_GENERATED_LABELS))
    return immutable_fields(spec if spec.get("manualSelector") else {**spec, "selector": None})


def _differences(old: Any, new: Any, field: str) -> Iterator[Difference]:
    if old == new:
        return
    if not (split := _splitter(old, new, field)):
        yield Difference(field, _change(old, new, field))
        return
    before, after = split(old or {}), split(new or {})
    found = [d for key in before | after for d in _differences(before.get(key), after.get(key), field + key)]
    yield from [Difference(field, "reordered")] if not found and isinstance(old, list) else found


def _splitter(old: Any, new: Any, field: str) -> Callable[[Any], Tree] | None:
    """What gives a side's parts, each under what it adds to the field's name. None if they are compared whole."""
    if field.endswith("ontainers"):
        is_paired = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
        return (lambda side: {f"[{index}]": item for index, item in enumerate(side)}) if is_paired else None
    if all(map(_is_named, (old, new))):
        return lambda side: {f"[{item['name']}]": item for item in side}
    if _is_fields(old) and _is_fields(new) and ((old and new) or field.endswith(_MAPS)):
        return lambda side: {f".{key}": value for key, value in side.items()}
    return None


def _is_fields(value: Any) -> bool:
    """A canonical quantity is a mapping too."""
    return isinstance(value or {}, dict) and "nanos" not in (value or {})


def _is_named(value: Any) -> bool:
    found = [text(item, "name") for item in value] if isinstance(value, list) else []
    return value is None or (bool(found) and all(found) and len(set(found)) == len(found))


def _change(old: Any, new: Any, field: str) -> str:
    if old is None or new is None:
        return "added" if old is None else "removed"
    is_number = isinstance(old, int) and isinstance(new, int) and ".env[" not in field
    if not (is_number or _HARMLESS.search(field)) or isinstance(old, dict | list) or isinstance(new, dict | list):
        return "changed"
    return " -> ".join(one_line(str(value))[:_LONGEST_VALUE] for value in (old, new))


def facets(spec: Tree, job_name: str) -> dict[str, str]:
    """A Job's images, and checksums too short to betray the rest. By these, history tells what changed."""
    pod = mapping(spec, *POD)
    containers = [container for _, container in all_containers(pod) if container.get("name") != sidecar.NAME]
    if not containers:
        return {}

    def checksum(value: object) -> str:
        spelling = _SNAPSHOT.sub("", repr(value)).replace(job_name, "")
        return f"{zlib.crc32(spelling.encode(errors='replace')) & 0xFFFF:04x}"

    def own(container: Tree, field: str) -> object:
        found = container.get(field)
        return [e for e in found or () if text(e, "name") != keys.EVENT_VARIABLE] if field == "env" else found

    images = dict.fromkeys(text(container, "image") for container in containers)
    volumes = [volume for volume in sequence(pod, "volumes") if text(volume, "name") != sidecar.NAME]
    parts = {name: checksum([own(c, f) for c in containers for f in fields]) for name, fields in _FACETS.items()}
    return {"image": one_line(" ".join(images)), **parts, "volumes": checksum(volumes)}


def facet_changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changed = [name for name in new if name in old and old[name] != new[name]]
    return [f"image {old[name]} -> {new[name]}" if name == "image" else name for name in changed]
