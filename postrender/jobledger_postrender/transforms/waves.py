"""Sync waves that keep unhooked Jobs in their places. Argo CD goes by phase first, and a plain Job has none."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.manifest.deployers import hook_events, is_hook, rank
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.patch import merge
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.settings import OptionsOf
from jobledger_postrender.stream.split import Stream


class Phase(IntEnum):
    PreSync = -1
    Sync = 0
    PostSync = 1


PHASES = {
    **Phase.__members__,
    **dict.fromkeys(("pre-install", "pre-upgrade"), Phase.PreSync),
    **dict.fromkeys(("post-install", "post-upgrade"), Phase.PostSync),
}
"""The events of an install or an upgrade."""

_ORDERING = (keys.ARGO_SYNC_WAVE, keys.ARGO_HOOK, keys.HELM_HOOK)


class _Place(NamedTuple):
    phase: Phase
    wave: int


def keep_order(stream: Stream, hooks: Mapping[Manifest, list[Manifest]], options_of: OptionsOf) -> None:
    """Give waves to `hooks`, which still have their annotations, and to the objects that each one needs."""
    # A hook of several phases first ran in the earliest.
    places = {hook: min(_places(hook), default=_Place(Phase.Sync, _wave(hook))) for hook in hooks}
    ordered = stream.objects(lambda document: document.mentions(_ORDERING))
    others = [(each, place) for each in ordered if each not in hooks for place in _places(each)]
    for hook, place in places.items():
        _check_overtakes_none(hook, place, others)
    every = {*places.values(), *(place for _, place in others)}
    taken = [0, *(place.wave for place in every if place.phase is Phase.Sync)]
    before, after = (sorted({p for p in places.values() if p.phase is end}) for end in (Phase.PreSync, Phase.PostSync))
    waves = {place: wave for wave, place in enumerate(before, min(taken) - len(before))}
    waves |= {place: wave for wave, place in enumerate(after, max(taken) + 1)}
    for hook, place in places.items():
        _move(hook, wave := waves.get(place, place.wave))
        # Left behind, a ConfigMap would be missing at install, and at an upgrade not the one that was hashed.
        for needed in hooks[hook]:
            is_skipped = options_of(needed).skip
            if _wave(needed) > wave and is_skipped:
                problem = f"needs {needed.kind} {needed.name}, which is skipped and in a later sync wave"
                raise hook.option_error("unhook", f"{problem}; give that wave {wave}, or do not skip it")
            if _wave(needed) > wave:
                _move(needed, wave)


def _places(manifest: Manifest) -> list[_Place]:
    """Argo CD's own hook annotation overrides Helm's."""
    notes = manifest.annotations
    events = hook_events(notes, keys.ARGO_HOOK) or hook_events(notes, keys.HELM_HOOK)
    phases = [PHASES[event] for event in events if event in PHASES] if is_hook(notes, "argocd") else [Phase.Sync]
    return [_Place(phase, _wave(manifest)) for phase in phases]


def _check_overtakes_none(hook: Manifest, place: _Place, others: list[tuple[Manifest, _Place]]) -> None:
    """No wave comes before a PreSync hook, or after a PostSync one."""
    for other, theirs in others:
        is_nearer_the_sync = (place.wave - theirs.wave) * place.phase > 0
        if theirs.phase is place.phase and is_nearer_the_sync and (other.holds_a_job or other.is_a("", "Pod")):
            problem = f"would change places with the {place.phase.name} hook {other.name}"
            raise hook.option_error("unhook", f"{problem}; unhook that too, or give both one weight")


def _wave(manifest: Manifest) -> int:
    return rank(manifest.annotations, is_argo=True)


def _move(manifest: Manifest, wave: int) -> None:
    notes = {keys.ARGO_SYNC_WAVE: str(wave)}
    manifest.apply("keep the hook's order", merge(manifest.value, ANNOTATIONS, notes))
