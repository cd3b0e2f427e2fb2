"""What the post-renderer tells the operator about a ManagedJob, so that no deployer's patch can change what runs.

The resource bears a `Rendering`, by which its template and its ConfigMaps are checked. Its stand-in bears a
request, from which the resource can be restored. Both are stored in users' releases: the digests here are
**frozen**, and fields may only be added.
"""

import json
import re
import zlib
from binascii import a2b_base64, b2a_base64
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from jobledger.core import keys
from jobledger.core.identity.canonical import immutable_fields
from jobledger.core.identity.hashing import digest
from jobledger.core.manifest.metadata import name_of
from jobledger.core.manifest.tree import Tree, mapping, sequence, text

DATA_FIELDS = ("data", "binaryData")
# What the operator may read, of all that a release commonly has.
RELEASE_KINDS = ("StatefulSet", "Deployment", "Service", "ConfigMap")
# The annotations of a resource that bear on what runs.
RESTORED = (keys.HASH, keys.RENDERED, keys.CONTAINER_NAME, keys.MAIN_CONTAINER, keys.LOG_TAIL)
# These come back too, but are never taken away: someone may have set one by hand.
ADDED = (keys.APPROVAL,)

# An object's annotations hold 256 KiB, and a client-side apply stores each a second time.
LONGEST_REQUEST = 96 * 1024
_MOST_KEYS_LISTED = 1000
_MOST_UNPACKED = 4 * 1024 * 1024


class HashedInput(NamedTuple):
    """A ConfigMap that went into the hash."""

    name: str
    namespace: str
    """Empty where the manifest left it to the deployer."""
    digest: str
    entries: tuple[str, ...]
    """The keys that were hashed. None are named if they are all, and too many to list."""

    @classmethod
    def of(cls, config_map: Tree, wanted: Collection[str]) -> "HashedInput | None":
        """None if the pod sees nothing of it yet, as when a controller fills it in."""
        data = picked(config_map, wanted)
        entries = {key: entry for field in data.values() for key, entry in field.items()}
        if not any(entries.values()):
            return None
        listed = sorted(entries) if wanted or len(entries) <= _MOST_KEYS_LISTED else ()
        return cls(name_of(config_map), text(config_map, "metadata", "namespace"), data_digest(data), tuple(listed))

    def copied_from(self, config_map: Tree | None) -> Tree | None:
        """Its hashed entries, if they are still as rendered. A failed deploy may have left others among them."""
        copy = picked(config_map or {}, self.entries)
        return copy if data_digest(copy) == self.digest else None


class Rendering(NamedTuple):
    hash: str
    template: str
    """The digest of the job template."""
    stand_in: str
    inputs: tuple[HashedInput, ...]
    release_objects: tuple[str, ...]
    """A few of the release's other objects, as `Kind/name`. While one lives on, so does the release."""

    def packed(self) -> str:
        return _pack(self._asdict() | {"inputs": [each._asdict() for each in self.inputs]})

    @classmethod
    def of(cls, annotations: Mapping[str, str], version: str) -> "Rendering | None":
        """None unless it speaks of that version. One that was set by hand was never rendered."""
        found = _unpack(annotations.get(keys.RENDERED, ""))
        if not version or text(found, "hash") != version:
            return None
        inputs = tuple(
            HashedInput(text(each, "name"), text(each, "namespace"), text(each, "digest"), _words(each, "entries"))
            for each in sequence(found, "inputs")
        )
        return cls(version, text(found, "template"), text(found, "stand_in"), inputs, _words(found, "release_objects"))


def request_for(resource: Tree) -> str:
    """Empty if it would not fit. The digest in the resource's own annotation then stands alone."""
    own = mapping(resource, "metadata", "annotations")
    annotations = {key: own[key] for key in (*RESTORED, *ADDED) if isinstance(own.get(key), str)}
    packed = _pack({"metadata": {"annotations": annotations}, "spec": resource["spec"]})
    return packed if len(packed) <= LONGEST_REQUEST else ""


def requested(annotations: Mapping[str, str]) -> Tree:
    """The resource that a stand-in asks for, as it was rendered. Empty if it does not say."""
    found = _unpack(annotations.get(keys.RENDERED, ""))
    own = mapping(found, "metadata", "annotations")
    restored = {key: own[key] for key in (*RESTORED, *ADDED) if text(own, key)}
    return {"metadata": {"annotations": restored}, "spec": found["spec"]} if mapping(found, "spec") else {}


def template_digest(job_spec: Tree) -> str:
    return digest(_as_delivered(immutable_fields(job_spec)))


def picked(config_map: Tree, entries: Collection[str]) -> Tree:
    """Those entries of a ConfigMap, or all if none are named."""
    wanted = set(entries)
    return {
        field: kept
        for field in DATA_FIELDS
        if (kept := {key: entry for key, entry in mapping(config_map, field).items() if key in wanted or not wanted})
    }


def data_digest(config_map: Tree) -> str:
    binary = {key: "".join(str(entry or "").split()) for key, entry in mapping(config_map, "binaryData").items()}
    return digest(_as_delivered(mapping(config_map, "data") | binary))


def _as_delivered(value: Any) -> Any:
    """A value, less what may happen to it on the way to the cluster.

    Patches drop nulls and leave empty mappings behind. Helm 4.2 drops a block's last newline, and adds blank
    lines to a folded one, after we have seen it.
    """
    if isinstance(value, dict):
        return {key: kept for key, entry in value.items() if (kept := _as_delivered(entry)) not in (None, "", {}, [])}
    if isinstance(value, list):
        return list(map(_as_delivered, value))
    if isinstance(value, str):
        return re.sub(r"\n\n+", "\n", value).strip("\n")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _words(tree: Any, field: str) -> tuple[str, ...]:
    return tuple(map(str, sequence(tree, field)))


def _pack(value: Tree) -> str:
    spelling = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return b2a_base64(zlib.compress(spelling.encode()), newline=False).decode()


def _unpack(packed: str) -> Tree:
    try:
        return mapping(json.loads(zlib.decompressobj().decompress(a2b_base64(packed), _MOST_UNPACKED)))
    except (ValueError, RecursionError, zlib.error):
        return {}
