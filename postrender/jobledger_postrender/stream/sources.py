"""The ConfigMaps and Secrets that a pod reads, and what of them it sees."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from jobledger.core.identity.sha import sha256
from jobledger.core.manifest.containers import all_containers
from jobledger.core.manifest.tree import Path, Tree, mapping, sequence, text, walk
from jobledger_postrender.model.manifest import Directory, Manifest
from jobledger_postrender.stream.split import Stream

KIND_BY_FIELD = {
    "configMap": "ConfigMap",
    "configMapRef": "ConfigMap",
    "configMapKeyRef": "ConfigMap",
    "secret": "Secret",
    "secretRef": "Secret",
    "secretKeyRef": "Secret",
}

# Past this many names, parsing every source once costs less than searching them all for each.
_MOST_NAMES_TO_SEARCH = 20


class Input(NamedTuple):
    source: Manifest
    keys: frozenset[str]
    """The entries that the pod picks, or none if it takes all."""

    def sees(self, path: Path) -> bool:
        in_data = len(path) == 2 and path[0] in ("data", "binaryData", "stringData")
        return in_data and (not self.keys or path[1] in self.keys)

    def entries(self, value: Tree | None = None) -> dict[Path, str]:
        """The text that the pod sees, of the source or of `value`, an edited copy of it."""
        return dict(entries(value or self.source.value, self.keys))


class Inputs:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._sources: dict[tuple[str, str], Directory[Manifest]] = {}

    def of(self, pod: Tree, namespace: str) -> list[Input]:
        """Those that are in the stream. Others cannot be known without a cluster."""
        return [
            Input(source, keys)
            for kind, name, keys in dict.fromkeys(used_by(pod))
            for source in self._directory(kind, name).find(namespace, name)
        ]

    def _directory(self, kind: str, name: str) -> Directory[Manifest]:
        """One that lists at least the objects of that name."""
        word = name if len(self._sources) < _MOST_NAMES_TO_SEARCH else ""
        if (kind, word) not in self._sources:
            found = self._stream.objects(lambda document: document.kind == kind and document.mentions([word]))
            self._sources[kind, word] = Directory((m.namespace, m.name, m) for m in found if m.is_a("", kind))
        return self._sources[kind, word]


def used_by(pod: Tree) -> Iterator[tuple[str, str, frozenset[str]]]:
    for path, value in walk(pod):
        if isinstance(value, dict) and path and (kind := KIND_BY_FIELD.get(str(path[-1]))):
            picked = frozenset(text(item, "key") for item in (value, *sequence(value, "items"))) - {""}
            if not picked and path[0] == "volumes":
                picked = _sub_paths(pod, text(pod, *path[:2], "name"))
            yield kind, text(value, "name") or text(value, "secretName"), picked


def _sub_paths(pod: Tree, volume: str) -> frozenset[str]:
    """The files of a volume that the containers mount one by one, or none if any sees more than that."""
    mounts = (mount for _, container in all_containers(pod) for mount in sequence(container, "volumeMounts"))
    files = frozenset(text(mount, "subPath") for mount in mounts if text(mount, "name") == volume)
    return files if all(file.strip(".") and "/" not in file and ".." not in file for file in files) else frozenset()


def is_encoded(value: Tree, path: Path) -> bool:
    return path[0] == "binaryData" or (path[0] == "data" and value.get("kind") == "Secret")


def entries(value: Tree, keys: Collection[str] = ()) -> Iterator[tuple[Path, str]]:
    """The entries of a ConfigMap or Secret, decoded: those of `keys`, else all."""
    for field in ("data", "binaryData", "stringData"):
        data = mapping(value, field)
        for key in sorted(key for key in keys if key in data) if keys else data:
            entry = data[key]
            content = "" if entry is None else str(entry)
            yield (field, key), decoded(content) if is_encoded(value, (field,)) else content


@lru_cache(maxsize=256)
def decoded(encoded: str) -> str:
    """What is not text, such as an archive, is neither a script nor names a Job. Its digest stands for it."""
    try:
        content = a2b_base64(encoded)
    except ValueError:
        return encoded
    return "\0" + sha256(content).hexdigest() if b"\0" in content else content.decode(errors="surrogateescape")


def encoded(content: str) -> str:
    return b2a_base64(content.encode(errors="surrogateescape"), newline=False).decode()
