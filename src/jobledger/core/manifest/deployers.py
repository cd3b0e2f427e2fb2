"""What each deployer takes for a hook, and in what order it goes."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from jobledger.core import keys
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.patch import Operation, discard, merge
from jobledger.core.manifest.tree import Tree, text

Target = Literal["helm", "argocd", "apply", "create"]


def hook_events(annotations: Mapping[str, Any], key: str) -> list[str]:
    """The entries of a comma-separated hook annotation."""
    return [event.strip() for event in str(annotations.get(key) or "").split(",") if event.strip()]


def is_hook(annotations: Mapping[str, Any], target: Target) -> bool:
    if target == "helm":
        return keys.HELM_HOOK in annotations
    if target == "argocd":
        return keys.ARGO_HOOK in annotations or annotations.get(keys.HELM_HOOK, "crd-install") != "crd-install"
    return False


def outlives_its_release(annotations: Mapping[str, Any]) -> bool:
    """Whether an uninstall may leave the object behind."""
    is_kept = keys.HELM_RESOURCE_POLICY in annotations or keys.FLUX_PRUNE in annotations
    return is_kept or is_hook(annotations, "argocd") or "=false" in text(annotations, keys.ARGO_SYNC_OPTIONS)


def rank(annotations: Mapping[str, Any], is_argo: bool) -> int:
    """A hook's weight, or any object's sync wave. Both deployers take what they cannot parse for 0."""
    for key in (keys.ARGO_SYNC_WAVE, keys.HELM_HOOK_WEIGHT)[0 if is_argo else 1 :]:
        if re.fullmatch("[-+]?[0-9]+", spelling := str(annotations.get(key))):
            return int(spelling[:19])
    return 0


def drop_sync_options(value: Tree, *unwanted: str) -> Iterator[Operation]:
    present = text(value, *ANNOTATIONS, keys.ARGO_SYNC_OPTIONS).split(",")
    kept = [option for option in present if option.partition("=")[0].strip() not in unwanted]
    if not kept:
        yield from discard(value, ANNOTATIONS, keys.ARGO_SYNC_OPTIONS)
    elif kept != present:
        yield from merge(value, ANNOTATIONS, {keys.ARGO_SYNC_OPTIONS: ",".join(kept).strip()})
