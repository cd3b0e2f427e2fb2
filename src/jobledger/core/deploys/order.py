"""What a deployer has applied by the time that it creates a Job. A pre- hook finds the previous revision's objects."""

from collections.abc import Collection

from jobledger.core import keys
from jobledger.core.manifest.deployers import Target, hook_events, is_hook, rank
from jobledger.core.manifest.metadata import ANNOTATIONS, name_of
from jobledger.core.manifest.tree import Tree, mapping

_PHASES = {"pre": 0, "syn": 1, "pos": 2}


def events_of(value: Tree) -> list[str]:
    return [each for key in (keys.HELM_HOOK, keys.ARGO_HOOK) for each in hook_events(mapping(value, *ANNOTATIONS), key)]


def precedes(other: Tree, job: Tree, target: Target, events: Collection[str]) -> bool:
    """`other` is of a kind that goes before Jobs, and `events` are those that the deploy fires."""
    first, second = (_place(each, target, events) for each in (other, job))
    return first is not None and second is not None and first <= second


def is_replaced(hook: Tree, target: Target) -> bool:
    """Whether the deployer deletes an earlier Job of this hook's name before it creates it."""
    policies = hook_events(mapping(hook, *ANNOTATIONS), keys.HELM_HOOK_DELETE_POLICY)
    return target != "helm" or not policies or "before-hook-creation" in policies


def _place(value: Tree, target: Target, events: Collection[str]) -> tuple[int, int, str] | None:
    """Its phase, its weight or wave, and among Helm's hooks its name. None for a hook that is not fired."""
    annotations, is_argo = mapping(value, *ANNOTATIONS), target == "argocd"
    if not is_hook(annotations, target):
        return 1, rank(annotations, is_argo) if is_argo else 0, ""
    phases = [_PHASES[event[:3].lower()] for event in events_of(value) if event in events]
    return (min(phases), rank(annotations, is_argo), "" if is_argo else name_of(value)) if phases else None
