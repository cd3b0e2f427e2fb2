"""Reading manifests as plain mappings, so that fields we do not know survive.

These readers take a missing, null or misshapen part for an empty one. Whether a manifest is valid is for the
API server to say.
"""

from collections.abc import Iterator
from typing import Any

Tree = dict[str, Any]
Path = tuple[str | int, ...]


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def mapping(value: Any, *path: str | int) -> Tree:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def sequence(value: Any, *path: str | int) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def text(value: Any, *path: str | int) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def walk(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every value in a tree with its path, parents first."""
    pending = [(path, value)]
    while pending:
        path, value = item = pending.pop()
        yield item
        if isinstance(value, (dict, list)):
            for step in reversed(value if isinstance(value, dict) else range(len(value))):
                pending.append(((*path, step), value[step]))


def dotted(path: Path) -> str:
    """A path as Kubernetes' own errors spell it: `spec.containers[0].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
