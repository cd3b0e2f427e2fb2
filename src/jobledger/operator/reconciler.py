"""The workers' loop: observe, decide, act, and again until there is nothing to do."""

import logging
import math
import random
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from prometheus_client import Gauge

from jobledger.core.engine.actions import Action, Step, WakeAt
from jobledger.core.engine.decide import decide, to_be_stopped
from jobledger.core.engine.observed import Observed
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Conflict, NotFound
from jobledger.operator import metrics
from jobledger.operator.act import Actor
from jobledger.operator.cache import Cache
from jobledger.operator.observe import observe, with_fresh_pods
from jobledger.operator.queue import Key, Queue
from jobledger.operator.stem_metrics import StemMetrics

log = logging.getLogger(__name__)

_MIN_BACKOFF, _MAX_BACKOFF = 0.05, 30.0
# A pass takes a handful of rounds. More means that something undoes our writes, and must not hold a worker.
_MAX_ROUNDS = 20


class Reconciler:
    def __init__(self, client: Client, queue: Queue, caches: Mapping[str | None, Cache], stems: StemMetrics) -> None:
        self._client, self._queue, self._caches, self._stems = client, queue, caches, stems
        self._backoffs: dict[Key, float] = {}
        self._gauges: dict[Key, list[Gauge]] = {}

    def work(self, leading: threading.Event) -> None:
        while True:
            with self._queue.take() as key:
                self._queue.let_others_pass(key)
                leading.wait()
                with metrics.PASS_SECONDS.time():
                    self._process(key)

    def _process(self, key: Key) -> None:
        fields = {"fields": {"namespace": key.namespace, "stem": key.stem}}
        try:
            if self._reconcile(key):
                self._backoffs.pop(key, None)
                return
        except (Conflict, NotFound) as error:  # Someone else was quicker, which is routine.
            log.debug("%s", error, extra=fields)
        except ClusterError as error:
            metrics.PASS_ERRORS.inc()
            log.warning("%s", error, extra=fields)
        except Exception:
            metrics.PASS_ERRORS.inc()
            log.exception("internal error", extra=fields)
        backoff = self._backoffs.get(key, _MIN_BACKOFF)
        self._backoffs[key] = min(backoff * 2, _MAX_BACKOFF)
        self._queue.add_after(key, backoff * random.uniform(0.75, 1))

    def _reconcile(self, key: Key) -> bool:
        """Whether it came to rest. The watches only tell if there is work: what to do is decided on a fresh view."""
        cache = self._caches.get(key.namespace) or self._caches[None]
        observed = None if cache.has_new_spec(key) else cache.observed(key)
        if observed and not _actions(steps := decide(observed, _now())):
            self._stems.note(key, observed, cache, _now())
        elif self._queue.promote(key):  # The backlog's one worker must wait for no request.
            return True
        else:
            actor = Actor(self._client, cache, key, *observe(self._client, cache, key))
            try:
                steps = self._bring_to_rest(key, actor)
            finally:  # A stem whose writes keep failing is one that someone should hear of.
                self._stems.note(key, actor.observed, cache, _now())
                actor.announce(_now())
            observed = actor.observed
        for step in steps:
            if isinstance(step, WakeAt):
                # The engine's clock ticks in whole seconds.
                self._queue.add_after(key, math.ceil(step.at.timestamp()) - time.time())
        self._update_gauges(key, observed)
        # No watch tells when a refusal has passed, or when a ConfigMap that is not a ledger has gone.
        return observed.ledger_refusal is None

    def _bring_to_rest(self, key: Key, actor: Actor) -> list[Step]:
        for _ in range(_MAX_ROUNDS):
            self._queue.let_others_pass(key)
            now = _now()
            # The watch may have yet to show that a pod has started.
            actor.observed = with_fresh_pods(self._client, actor.observed, to_be_stopped(actor.observed, now))
            if not (actions := _actions(steps := decide(actor.observed, now))):
                return steps
            before = actor.observed.ledger
            _act(actor, actions, now)
            if actor.observed.ledger != before:  # Progress: an error that follows is a new one, not one more.
                self._backoffs.pop(key, None)
        raise ClusterError("its objects keep changing back; look for a mutating webhook or another controller")

    def _update_gauges(self, key: Key, observed: Observed) -> None:
        for gauge in self._gauges.pop(key, ()):
            gauge.dec()
        if observed.resource and (status := observed.resource.status).state:
            self._gauges[key] = [metrics.RESOURCES.labels(status.state)]
            if status.overtaken_run:
                self._gauges[key].append(metrics.OVERTAKEN_RUNS.labels(status.overtaken_run.state))
            for gauge in self._gauges[key]:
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
