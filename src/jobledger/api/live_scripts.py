"""Finding the scripts that a planned Job's predecessor had. Secrets are never read."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from jobledger.core.deploys import scripts
from jobledger.core.manifest.metadata import name_of
from jobledger.core.manifest.tree import Tree
from jobledger.kube.errors import Refused


def diffs(old: Tree, new: Tree, coming: Iterable[Tree], read: Callable[[str], Tree | None]) -> list[scripts.Diff]:
    """Between two Jobs' specs. `coming` are the deploy's ConfigMaps, and `read` gives a live one."""
    config_maps, live = {name_of(each): each for each in coming}, {}
    for name in scripts.config_map_names(old) if config_maps else ():
        with suppress(Refused):  # A plan is worth having without its diff.
            if found := read(name):
                live[name] = found
    return scripts.diffs(scripts.Side(old, live), scripts.Side(new, config_maps))
