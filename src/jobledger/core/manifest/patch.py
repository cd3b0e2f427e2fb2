"""The JSON Patch operations that rewrite rules yield.

Applying a patch copies only the containers on the changed paths. The input is never altered, so trees may
share parts, as YAML aliases make them do.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from jobledger.core.manifest.tree import Path, Tree, dig


class Operation(NamedTuple):
    op: Literal["add", "replace", "remove"]
    path: Path
    value: Any = None

    def as_json(self) -> Tree:
        pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in self.path)
        return {"op": self.op, "path": pointer} | ({} if self.op == "remove" else {"value": self.value})


Patch = Iterable[Operation]


def apply(tree: Tree, patch: Patch) -> Tree:
    copies: dict[int, Any] = {}
    for operation in patch:
        tree = _applied(tree, operation.path, operation, copies)
    return tree


def _applied(node: Any, path: Path, operation: Operation, copies: dict[int, Any]) -> Any:
    """A container is copied once, however many of its entries change. `copies` holds those made, by identity."""
    if not path:
        return operation.value
    if id(node) not in copies:
        node = node.copy()
        copies[id(node)] = node
    step = path[0]
    if len(path) > 1:
        node[step] = _applied(node[step], path[1:], operation, copies)
    elif operation.op == "remove":
        del node[step]
    elif operation.op == "add" and isinstance(node, list) and isinstance(step, int):
        node.insert(step, operation.value)
    else:
        node[step] = operation.value
    return node


def merge(tree: Tree, path: Path, entries: Tree) -> Iterator[Operation]:
    """Set `entries` in the mapping at `path`, creating it if need be. What already holds yields nothing."""
    present = dig(tree, *path)
    if isinstance(present, dict):
        for key, value in entries.items():
            if present.get(key) != value:
                yield Operation("replace" if key in present else "add", (*path, key), value)
    elif entries:
        yield from merge(tree, path[:-1], {str(path[-1]): entries})


def insert(tree: Tree, path: Path, index: int, items: list[Any]) -> Iterator[Operation]:
    """Put `items` before `index` in the list at `path`, creating it if need be."""
    if isinstance(dig(tree, *path), list):
        for offset, item in enumerate(items):
            yield Operation("add", (*path, index + offset), item)
    elif items:
        yield from merge(tree, path[:-1], {str(path[-1]): items})


def discard(tree: Tree, path: Path, *keys: str) -> Iterator[Operation]:
    """Remove those of `keys` that the mapping at `path` has."""
    present = dig(tree, *path)
    if isinstance(present, dict):
        yield from (Operation("remove", (*path, key)) for key in keys if key in present)
