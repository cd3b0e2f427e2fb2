"""One Kubernetes object on its way through the renderer, with the trail of what was done to it."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from jobledger.core import keys
from jobledger.core.manifest import patch
from jobledger.core.manifest.patch import Operation, Patch
from jobledger.core.manifest.tree import Path, Tree, dotted, mapping, text
from jobledger_postrender.errors import RenderError

T = TypeVar("T")

WORKLOADS = ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")


class Manifest:
    def __init__(self, value: Tree, place: object) -> None:
        self.value = self._original = value
        self._place = place
        self.trail: list[tuple[str, list[Tree]]] = []
        self.companions: list[Tree] = []
        """New objects to emit beside this one."""

    def __str__(self) -> str:
        namespace, name = text(self._original, "metadata", "namespace"), _name(self._original)
        label = f"{self.kind} {f'{namespace}/' if namespace and name else ''}{name}".strip()
        return f"{label[:300]} in {self._place}"

    @property
    def kind(self) -> str:
        return text(self.value, "kind")

    @property
    def name(self) -> str:
        """Its `name`, else its `generateName` without the trailing dash."""
        return _name(self.value)

    @property
    def namespace(self) -> str:
        """Empty where the manifest leaves it to the deployer."""
        return text(self.value, "metadata", "namespace")

    @property
    def annotations(self) -> Tree:
        return mapping(self.value, "metadata", "annotations")

    def as_given(self) -> "Manifest":
        return Manifest(self._original, self._place)

    @property
    def changed(self) -> bool:
        return self.value != self._original

    @property
    def holds_a_job(self) -> bool:
        return self.is_a("batch", "Job", "CronJob") or self.is_a(keys.GROUP, "ManagedJob")

    def is_a(self, group: str, *kinds: str) -> bool:
        return self.kind in kinds and text(self.value, "apiVersion").rpartition("/")[0] == group

    def apply(self, rule: str, operations: Patch, under: Path = ()) -> None:
        """Apply what a rule yielded. Its paths are relative to `under`."""
        if placed := [Operation(op, (*under, *path), value) for op, path, value in operations]:
            self.value = patch.apply(self.value, placed)
            self.trail.append((rule, [operation.as_json() for operation in placed]))

    def error(self, path: Path, problem: str) -> RenderError:
        return RenderError(f"{self}: {dotted(path)} {problem}")


def _name(value: Tree) -> str:
    return text(value, "metadata", "name") or text(value, "metadata", "generateName").rstrip("-")


class Directory(Generic[T]):
    """Things by name and namespace, in a stream where the release's namespace may go unsaid."""

    def __init__(self, entries: Iterable[tuple[str, str, T]]) -> None:
        self._by_name: dict[str, dict[str, list[T]]] = {}
        for namespace, name, thing in entries:
            self._by_name.setdefault(name, {}).setdefault(namespace, []).append(thing)
        self.names = self._by_name.keys()

    def find(self, namespace: str, name: str) -> list[T]:
        """What `name` can mean from `namespace`. An unsaid namespace may be any."""
        found = self._by_name.get(name, {})
        if namespace in found:
            return found[namespace]
        return found.get("", []) if namespace else [thing for things in found.values() for thing in things]
