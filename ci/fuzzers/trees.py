"""Damage to a tree of values."""

from collections.abc import Sequence
from random import Random
from typing import Any

from jobledger.core.manifest import patch
from jobledger.core.manifest.tree import dig, walk

ODD_VALUES = [None, True, False, 0, -1, 1, 2, 2**31, 10**30, 1.5, "", "x", "\0", "\ud800", "é" * 300, [], {}, [None]]
ODD_VALUES += [[[]], [{}], {"name": {}}, {"name": "x"}, ["x", 1], float("nan")]


def damaged(tree: Any, random: Random, values: Sequence[Any] = ODD_VALUES) -> tuple[Any, patch.Operation]:
    """A copy with one part removed, repeated or replaced, and that edit."""
    parts = list(walk(tree))[1:]
    path, old = random.choice(parts)
    alike = [value for value in (*values, *(value for _, value in parts)) if type(value) is type(old)]
    edits = [("remove", path), ("replace", path, random.choice(values)), ("replace", path, random.choice(alike))]
    if isinstance(dig(tree, *path[:-1]), list):
        edits.append(("add", path, old))
    edit = patch.Operation(*random.choice(edits))
    return patch.apply(tree, [edit]), edit
