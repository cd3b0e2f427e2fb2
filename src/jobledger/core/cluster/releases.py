"""Which release an object belongs to, as far as its deployer's marks tell."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Meta
from jobledger.core.manifest.deployers import outlives_its_release
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.tree import Tree, mapping, text

_FLUX_LABELS = ("helm.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/name")
_CHART_LABELS = (keys.INSTANCE, "release")


class ReleaseObject(NamedTuple):
    """One that an uninstall would take, and a reinstall would give a new UID."""

    name: str
    """As `Kind/name`."""
    uid: str
    created: datetime
    releases: tuple[str, ...]
    """The names that its release goes by, its deployer's first."""


def release_objects(kind: str, trees: Iterable[Tree]) -> list[ReleaseObject]:
    """Oldest first."""
    applied = (
        (Meta.parse(tree), (*deployers_names(tree), *charts_names(tree)))
        for tree in trees
        if deployers_names(tree) and not outlives_its_release(mapping(tree, *ANNOTATIONS))
    )
    found = [
        ReleaseObject(f"{kind}/{meta.name}", meta.uid, meta.created or LONG_AGO, names)
        for meta, names in applied
        if not (meta.deleted or meta.owners)
    ]
    return sorted(found, key=lambda each: each.created)


def deployers_names(tree: Tree) -> list[str]:
    """Helm puts none on a hook."""
    helm, argo = (text(tree, *ANNOTATIONS, key) for key in (keys.HELM_RELEASE, keys.ARGO_TRACKING))
    flux = (text(tree, "metadata", "labels", key) for key in _FLUX_LABELS)
    return [name for name in (helm, argo.partition(":")[0], *flux) if name]


def charts_names(tree: Tree) -> list[str]:
    return [name for key in _CHART_LABELS if (name := text(tree, "metadata", "labels", key))]
