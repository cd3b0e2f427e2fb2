"""The workers' loop: observe, decide, act, and again until there is nothing to do."""

import logging
import math
import random
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from prometheus_client import Gauge

from jobledger.core.engine.decide import decide
from jobledger.core.engine.world import Action, Step, WakeAt, World
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Conflict, NotFound
from jobledger.operator import metrics
from jobledger.operator.act import Actor
from jobledger.operator.mirror import Mirror
from jobledger.operator.observe import observe
from jobledger.operator.queue import Key, Queue

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 30.0
# A pass takes a handful of rounds. More means that something undoes our writes, and must not hold a worker.
_MOST_ROUNDS = 20


class Reconciler:
    def __init__(self, client: Client, queue: Queue, mirrors: Mapping[str | None, Mirror]) -> None:
        self._client, self._queue, self._mirrors = client, queue, mirrors
        self._pauses: dict[Key, float] = {}
        self._counted: dict[Key, list[Gauge]] = {}

    def work(self, leading: threading.Event) -> None:
        while True:
            with self._queue.take() as key:
                leading.wait()
                with metrics.PASS_SECONDS.time():
                    self._attempt(key)

    def _attempt(self, key: Key) -> None:
        fields = {"fields": {"namespace": key.namespace, "stem": key.stem}}
        try:
            if self._reconcile(key):
                self._pauses.pop(key, None)
                return
        except (Conflict, NotFound) as error:  # Someone else was quicker, which is routine.
            log.debug("%s", error, extra=fields)
        except ClusterError as error:
            metrics.PASS_ERRORS.inc()
            log.warning("%s", error, extra=fields)
        except Exception:
            metrics.PASS_ERRORS.inc()
            log.exception("internal error", extra=fields)
        pause = self._pauses.get(key, _FIRST_PAUSE)
        self._pauses[key] = min(pause * 2, _LONGEST_PAUSE)
        self._queue.add_after(key, pause * random.uniform(0.75, 1))

    def _reconcile(self, key: Key) -> bool:
        """Whether it came to rest. The watches only tell if there is work: what to do is decided on a fresh view."""
        mirror = self._mirrors.get(key.namespace) or self._mirrors[None]
        world = mirror.world(key)
        steps = decide(world, _now())
        if _actions(steps):
            actor = Actor(self._client, mirror.interests, key, *observe(self._client, mirror, key))
            for _ in range(_MOST_ROUNDS):
                now = _now()
                if not (actions := _actions(steps := decide(actor.world, now))):
                    break
                before = actor.world.ledger
                _act(actor, actions, now)
                if actor.world.ledger != before:  # Progress: an error that follows is a new one, not one more.
                    self._pauses.pop(key, None)
            else:
                raise ClusterError("its objects keep changing back; look for a mutating webhook or another controller")
            world = actor.world
        for step in steps:
            if isinstance(step, WakeAt):
                # The engine's clock ticks in whole seconds.
                self._queue.add_after(key, math.ceil(step.at.timestamp()) - time.time())
        self._count(key, world)
        # No watch tells when a refusal has passed, or when a ConfigMap that is not a ledger has gone.
        return world.ledger_refusal is None

    def _count(self, key: Key, world: World) -> None:
        for gauge in self._counted.pop(key, ()):
            gauge.dec()
        if world.resource and (status := world.resource.status).state:
            self._counted[key] = [metrics.RESOURCES.labels(status.state)]
            if status.overtaken_run:
                self._counted[key].append(metrics.OVERTAKEN_RUNS.labels(status.overtaken_run.state))
            for gauge in self._counted[key]:
                gauge.inc()


def _actions(steps: list[Step]) -> list[Action]:
    return [step for step in steps if not isinstance(step, WakeAt)]


def _act(actor: Actor, actions: list[Action], now: datetime) -> None:
    """The actions are independent, so one that is refused holds back none of the others."""
    errors = []
    for action in actions:
        try:
            actor.act(action, now)
        except ClusterError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
