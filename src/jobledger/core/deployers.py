"""What each deployer takes for a hook."""

from collections.abc import Mapping
from typing import Any, Literal

from jobledger.core import keys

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
