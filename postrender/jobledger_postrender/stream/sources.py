"""Finding in a stream the ConfigMaps and Secrets that a pod reads."""

from typing import NamedTuple

from jobledger.core.identity.inputs import ENTRY_FIELDS, entries, used_by
from jobledger.core.manifest.tree import Path, Tree
from jobledger_postrender.model.manifest import Directory, Manifest
from jobledger_postrender.stream.split import Stream

# Past this many names, parsing every source once costs less than searching them all for each.
_MOST_NAMES_TO_SEARCH = 20


class Input(NamedTuple):
    source: Manifest
    keys: frozenset[str]
    """The entries that the pod picks, or none if it takes all."""

    def sees(self, path: Path) -> bool:
        return len(path) == 2 and path[0] in ENTRY_FIELDS and (not self.keys or path[1] in self.keys)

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
