"""Dependency order for a graph that may have cycles."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def components(needs: Mapping[T, Iterable[T]]) -> Iterator[list[T]]:
    """The strongly connected components, each after all that it needs.

    This is Gabow's path-based algorithm, without recursion since chains may be thousands long.
    """
    position: dict[T, int] = {}
    done: set[T] = set()
    open_nodes: list[T] = []
    boundaries: list[int] = []
    trail: list[tuple[int, Iterator[T]]] = [(-1, iter(needs))]
    while trail:
        start, successors = trail[-1]
        node = next(successors, None)
        if node is None:
            trail.pop()
            if boundaries and boundaries[-1] == start:
                component = open_nodes[boundaries.pop() :]
                del open_nodes[start:]
                done.update(component)
                yield component
        elif node not in position:
            position[node] = len(open_nodes)
            boundaries.append(len(open_nodes))
            trail.append((len(open_nodes), iter(needs[node])))
            open_nodes.append(node)
        elif node not in done:
            while boundaries[-1] > position[node]:
                boundaries.pop()
