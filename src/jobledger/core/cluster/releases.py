"""Which release an object belongs to, as far as its deployer's marks tell."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Meta
from jobledger.core.manifest.deployers import outlives_its_release
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.tree import Tree, mapping, text

NOT_OURS = f"!{keys.LEDGER},!{keys.SNAPSHOT},!{keys.LOG}"
"""Selects what may be a release's, among ConfigMaps of which most may be the operator's."""


class Release(NamedTuple):
    """Two deployers may each have one of a name."""

    deployer: str
    name: str

    def __str__(self) -> str:
        return f"{self.deployer}/{self.name}"


class ReleaseObject(NamedTuple):
    """One that an uninstall would take, and a reinstall would give a new UID."""

    kind: str
    name: str
    uid: str
    created: datetime
    releases: list[Release]


def release_objects(kind: str, trees: Iterable[Tree]) -> list[ReleaseObject]:
    """Oldest first."""
    ordinary = (tree for tree in trees if not outlives_its_release(mapping(tree, *ANNOTATIONS)))
    found = [
        ReleaseObject(kind, meta.name, meta.uid, meta.created or LONG_AGO, releases)
        for tree in ordinary
        if (releases := releases_of(tree)) and not ((meta := Meta.parse(tree)).deleted or meta.owners)
    ]
    return sorted(found, key=lambda each: each.created)


def releases_of(tree: Tree) -> list[Release]:
    """Helm marks no hook. Flux marks what it has Helm install, hooks too."""
    names = {
        "helm": text(tree, *ANNOTATIONS, keys.HELM_RELEASE),
        "argocd": text(tree, *ANNOTATIONS, keys.ARGO_TRACKING).partition(":")[0],
        "flux-helm": text(tree, "metadata", "labels", "helm.toolkit.fluxcd.io/name"),
        "flux": text(tree, "metadata", "labels", "kustomize.toolkit.fluxcd.io/name"),
    }
    return [Release(deployer, name) for deployer, name in names.items() if name]


def labelled_release(tree: Tree) -> str:
    """What the chart says, by convention."""
    return text(tree, "metadata", "labels", keys.INSTANCE) or text(tree, "metadata", "labels", "release")
