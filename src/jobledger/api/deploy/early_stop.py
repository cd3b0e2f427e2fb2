"""Looking out for the moment at which a deploy can only time out. It reads nothing until a Job has failed."""

import time
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from jobledger.api.deploy.watcher import DeployWatcher
from jobledger.core import keys
from jobledger.core.deploys import early_stop
from jobledger.core.deploys.early_stop import Decision, ReleaseObject, ReleaseState, WaitFlags
from jobledger.core.manifest.deployers import hook_events
from jobledger.core.manifest.tree import Tree, text
from jobledger.kube.client import Client
from jobledger.kube.discovery import Discovery
from jobledger_postrender.stream.split import Stream

_PAUSE_SECONDS = 1
# Longer than Helm's own polls, so that a Helm which sees the failure by itself has the first word.
_QUIET_SECONDS = 3


class Revision(NamedTuple):
    number: int
    status: str
    updated: datetime


class Releases(Protocol):
    """Helm's record of the release, wherever it is stored."""

    def latest(self) -> Revision | None: ...

    def stored(self, part: str, revision: int) -> bytes: ...


class _Rendered(NamedTuple):
    revision: Revision
    objects: list[Tree]
    hooks: list[Tree]


class EarlyStop:
    """Make it before Helm starts: a revision from before then is another deploy's."""

    def __init__(self, client: Client, watcher: DeployWatcher, releases: Releases, wait_flags: WaitFlags) -> None:
        self._discovery, self._watcher, self._releases, self._wait_flags = (
            Discovery(client),
            watcher,
            releases,
            wait_flags,
        )
        self._began = datetime.now(UTC)
        self._rendered: _Rendered | None = None
        self._next_look = self._quiet_since = 0.0
        self._last: object = None

    def look(self) -> Decision | None:
        """A decision that has held while Helm wrote nothing, about a revision that is still under way."""
        if (began := time.monotonic()) < self._next_look:
            return None
        try:
            return self._look()
        finally:  # It leaves most of the time to the watcher, however large the release.
            self._next_look = time.monotonic() + max(_PAUSE_SECONDS, time.monotonic() - began)

    def _look(self) -> Decision | None:
        if not (failed := {job.meta.name for job in self._watcher.failures()}):
            return None
        rendered = self._rendered = self._rendered or self._read()
        if not rendered or not any(text(each, "metadata", "name") in failed for each in rendered.objects):
            return None
        began, state = time.monotonic(), self._state(rendered)
        decision = early_stop.decide(state)
        if (now := (decision and decision.action, early_stop.helm_writes(state))) != self._last:
            self._last, self._quiet_since = now, time.monotonic()
        if decision is None or began - self._quiet_since < _QUIET_SECONDS:
            return None
        return decision if self._releases.latest() == rendered.revision else None

    def _read(self) -> _Rendered | None:
        latest = self._releases.latest()
        if not latest or latest.status not in ("pending-install", "pending-upgrade") or latest.updated < self._began:
            return None
        objects, hooks = (
            Stream(self._releases.stored(part, latest.number)).objects(lambda _: True) for part in ("manifest", "hooks")
        )
        events = {latest.status.replace("pending", phase) for phase in ("pre", "post")}
        fired = [each.value for each in hooks if events.intersection(hook_events(each.annotations, keys.HELM_HOOK))]
        return _Rendered(latest, [each.value for each in objects], fired)

    def _state(self, rendered: _Rendered) -> ReleaseState:
        return ReleaseState(
            wait_flags=self._wait_flags,
            is_install=rendered.revision.status == "pending-install",
            objects=[ReleaseObject(each, self._discovery.live(each)) for each in rendered.objects],
            hooks=[ReleaseObject(each, self._discovery.live(each)) for each in rendered.hooks],
            fresh_failures=[job for job in self._watcher.failures() if self._watcher.is_news(job)],
            pods=self._watcher.pods(),
        )
