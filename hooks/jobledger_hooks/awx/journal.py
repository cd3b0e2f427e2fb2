"""The runner's part of its record. Each write is a compare-and-swap, so of two pods only one can launch."""

import time
from typing import Protocol

from jobledger.core.ansible.progress import Progress
from jobledger.core.ansible.record import PodRecord
from jobledger.core.errors import JobledgerError
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Conflict

# A new Role takes a moment to hold, and the API server may be restarting.
_PATIENCE_SECONDS = 300


class Clock(Protocol):
    def time(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class Overtaken(JobledgerError):
    """The record changed in a way that bears on this run. Read it, and go on from there."""


class Journal:
    def __init__(self, client: Client, record: str, run: str, clock: Clock = time) -> None:
        self._client, self._name, self.run, self._clock = client, record, run, clock
        self._progress: Progress | None = None
        self.is_cancelled = self.is_damaged = False

    def load(self) -> Progress | None:
        """What this pod knows, it never forgets: a record that has been emptied must not bring a second launch."""
        record = self._read()
        self._progress = record.progress(self.run) or self._progress
        self.is_damaged = record.is_damaged and not self._progress
        return self._progress

    def refresh(self) -> None:
        """Learn of a cancellation, if the API server answers at once. The AWX job does not need it to."""
        try:
            self._read(patience=0)
        except ClusterError as error:
            print(error, flush=True)

    def save(self, progress: Progress, *, unless_cancelled: bool = False) -> None:
        give_up = self._clock.time() + _PATIENCE_SECONDS
        while (stored := (record := self._read()).progress(self.run)) != progress:
            if stored not in (None, self._progress) or (unless_cancelled and self.is_cancelled):
                raise Overtaken(self.run)
            try:
                self._client.patch(kinds.CONFIG_MAP, record.meta, record.with_progress(progress))
                break
            except ClusterError as error:  # It may have gone through all the same, which the next read tells.
                if self._clock.time() > give_up:
                    raise
                self._clock.sleep(0.1 if isinstance(error, Conflict) else 1)
        if progress.message and progress.message != (self._progress and self._progress.message):
            print(progress.message, flush=True)
        self._progress = progress

    def _read(self, patience: float = _PATIENCE_SECONDS) -> PodRecord:
        give_up = self._clock.time() + patience
        while True:
            try:
                found = self._client.get(kinds.CONFIG_MAP, self._client.namespace, self._name)
                if (record := PodRecord.parse(found)) is None:
                    raise ClusterError(f"ConfigMap {self._name} is gone, and with it the memory of any launch")
                self.is_cancelled = self.is_cancelled or record.cancels(self.run)
                return record
            except ClusterError:
                if self._clock.time() >= give_up:
                    raise
                self._clock.sleep(1)
