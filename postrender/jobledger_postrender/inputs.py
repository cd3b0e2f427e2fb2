"""The ConfigMaps and Secrets that a pod reads, and what of them it sees."""

from binascii import a2b_base64
from collections.abc import Iterator
from typing import NamedTuple

from jobledger.core.tree import Path, Tree, mapping, sequence, text, walk
from jobledger_postrender.manifest import Directory, Manifest
from jobledger_postrender.stream.split import Stream

_KIND_BY_FIELD = {
    "configMap": "ConfigMap",
    "configMapRef": "ConfigMap",
    "configMapKeyRef": "ConfigMap",
    "secret": "Secret",
    "secretRef": "Secret",
    "secretKeyRef": "Secret",
}


class Input(NamedTuple):
    source: Manifest
    keys: frozenset[str]
    """The entries that the pod picks, or none if it takes all."""

    def sees(self, path: Path) -> bool:
        in_data = len(path) == 2 and path[0] in ("data", "binaryData", "stringData")
        return in_data and (not self.keys or path[1] in self.keys)

    def entries(self, value: Tree | None = None) -> dict[Path, str]:
        """The text that the pod sees, of the source or of `value`, an edited copy of it."""
        return {path: entry for path, entry in entries(value or self.source.value) if self.sees(path)}


class Inputs:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._sources: dict[str, Directory[Manifest]] = {}

    def of(self, pod: Tree, namespace: str) -> list[Input]:
        """Those that are in the stream. Others cannot be known without a cluster."""
        return [
            Input(source, keys)
            for kind, name, keys in dict.fromkeys(_uses(pod))
            for source in self._directory(kind).find(namespace, name)
        ]

    def _directory(self, kind: str) -> Directory[Manifest]:
        if kind not in self._sources:
            found = self._stream.objects(lambda document: document.kind == kind)
            self._sources[kind] = Directory((m.namespace, m.name, m) for m in found if m.is_a("", kind))
        return self._sources[kind]


def _uses(pod: Tree) -> Iterator[tuple[str, str, frozenset[str]]]:
    for path, value in walk(pod):
        if isinstance(value, dict) and path and (kind := _KIND_BY_FIELD.get(str(path[-1]))):
            picked = (text(item, "key") for item in (value, *sequence(value, "items")))
            yield kind, text(value, "name") or text(value, "secretName"), frozenset(filter(None, picked))


def is_encoded(value: Tree, path: Path) -> bool:
    return path[0] == "binaryData" or (path[0] == "data" and value.get("kind") == "Secret")


def entries(value: Tree) -> Iterator[tuple[Path, str]]:
    """The entries of a ConfigMap or Secret, decoded."""
    for field in ("data", "binaryData", "stringData"):
        for key, entry in mapping(value, field).items():
            content = "" if entry is None else str(entry)
            yield (field, key), decoded(content) if is_encoded(value, (field,)) else content


def decoded(encoded: str) -> str:
    try:
        return a2b_base64(encoded).decode(errors="surrogateescape")
    except ValueError:
        return encoded
