"""The series of each stem, up to a bound.

Each pass leaves its stem's readings here, and a scrape only spells them out. A replica has a pass over every stem when
it first leads, and over each that changed while it stood by. So nothing needs to outlive the process.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from jobledger.core.engine.observed import Observed
from jobledger.core.views import entries
from jobledger.core.views.readings import Reading, Urgency, by_urgency, reading_of, urgency
from jobledger.operator.cache import Cache
from jobledger.operator.queue import Key

DEFAULT_LIMIT = 1000

# Prometheus puts `namespace` and `job` on every series of a target, and would rename ours.
_LABELS = ("stem_namespace", "stem", "stem_kind", "stem_release")
_PLAIN: dict[str, tuple[str, Callable[[Reading, float], float | None]]] = {
    "installed": ("1 while its resource, CronJob or plain Job exists.", lambda each, _: each.is_installed),
    "run_age_seconds": (
        "Time since its unfinished run started, or was asked for if it has not.",
        lambda each, now: None if each.run_since is None else max(now - each.run_since, 0),
    ),
    "last_success_timestamp_seconds": ("When a run last completed.", lambda each, _: each.last_success),
    "last_duration_seconds": ("How long the last run to end took.", lambda each, _: each.last_duration),
    "next_run_timestamp_seconds": ("When the next run is due, or was if it is late.", lambda each, _: each.next_run),
}


class StemMetrics(Collector):
    def __init__(self, limit: int, is_leading: Callable[[], bool]) -> None:
        self._limit, self._is_leading = limit, is_leading
        self._readings: dict[Key, tuple[Reading, ...]] = {}

    def note(self, key: Key, observed: Observed, cache: Cache, now: datetime) -> None:
        """Other people's Jobs are left out: they get a pass at start-up, and none when they change."""
        is_ours = observed.ledger_uid or observed.resource or observed.requests
        if key.is_cron:
            observed = replace(observed, cron_job=cache.cron_job(key))
        found = entries.of_stem(observed, cache.ledger_meta(key), now) if is_ours else ()
        if readings := tuple(filter(None, (reading_of(entry, now) for entry in found))):
            self._readings[key] = readings
        else:
            self._readings.pop(key, None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = time.time()
        # Workers write meanwhile, and a dictionary is copied in one step.
        stems = self._readings.copy() if self._is_leading() else {}
        ranked = by_urgency([reading for readings in stems.values() for reading in readings], now)
        shown = ranked[: self._limit]
        yield from _states(shown)
        for name, (words, value_of) in _PLAIN.items():
            family = GaugeMetricFamily(f"jobledger_stem_{name}", words, labels=_LABELS)
            for each in shown:
                if (value := value_of(each, now)) is not None:
                    family.add_metric(_identity(each), value)
            yield family
        yield _left_out(ranked[self._limit :], now)


def _identity(reading: Reading) -> tuple[str, ...]:
    return reading.namespace, reading.stem, reading.kind, reading.release


def _states(shown: list[Reading]) -> tuple[GaugeMetricFamily, ...]:
    labels = (*_LABELS, "state", "reason")
    states = GaugeMetricFamily("jobledger_stem_state", "1, with the state that jobledger status shows.", labels=labels)
    failures = GaugeMetricFamily(
        "jobledger_stem_failure_timestamp_seconds", "When it failed or was lost, while that stands.", labels=labels
    )
    for each in shown:
        states.add_metric((*_identity(each), each.state.value, each.reason), 1)
        if failure := each.failure:
            failures.add_metric((*_identity(each), failure.state.value, failure.reason), failure.at)
    return states, failures


def _left_out(rest: list[Reading], now: float) -> GaugeMetricFamily:
    family = GaugeMetricFamily("jobledger_stems_left_out", "Stems past the bound, with no series.", labels=["at_rest"])
    watched = sum(urgency(each, now) <= Urgency.UNFINISHED for each in rest)
    family.add_metric(["true"], len(rest) - watched)
    family.add_metric(["false"], watched)
    return family
