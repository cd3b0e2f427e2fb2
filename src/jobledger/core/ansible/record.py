"""A stem's record: the one ConfigMap that its pods may write, and so the only way from a pod into a status.

It is not the memory. What it says goes into the ledger and the status, and it is deleted with the resource.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from jobledger.core import keys
from jobledger.core.ansible.play_report import Play
from jobledger.core.ansible.progress import Progress
from jobledger.core.cluster.objects import Meta
from jobledger.core.ledger import Run
from jobledger.core.manifest.tree import Tree, mapping

PLAY = "play.json"
AWX = "awx.json"
CANCEL = "cancel"
"""Here the operator names a run whose AWX job is no longer wanted."""

# Someone may start a Job from the CronJob while another runs, and must not make that one forget its launch.
_RUNS_KEPT = 10


@dataclass(frozen=True, slots=True)
class PodRecord:
    meta: Meta
    data: Mapping[str, str]

    @classmethod
    def parse(cls, config_map: Tree | None) -> Self | None:
        """None unless it is a record. Anyone may have a ConfigMap of that name."""
        is_ours = keys.RECORD in mapping(config_map, "metadata", "labels")
        return cls(Meta.parse(config_map), mapping(config_map, "data")) if config_map and is_ours else None

    def play(self, run: Run) -> Play | None:
        return Play.parse(self.data[PLAY], run.uid) if PLAY in self.data and run.uid else None

    def progress(self, name: str) -> Progress | None:
        return next((each for each in self.all_progress if each.run == name), None)

    @property
    def all_progress(self) -> list[Progress]:
        """Oldest first. A pod wrote it, so it may be anything."""
        with suppress(ValueError, TypeError, RecursionError):
            return [Progress.model_validate(each) for each in json.loads(self.data.get(AWX, "[]"))]
        return []

    @property
    def is_damaged(self) -> bool:
        return AWX in self.data and not self.all_progress

    @property
    def ordinals(self) -> list[int]:
        return [int(found[1]) for each in self.all_progress if (found := re.match(r"([0-9]{1,9}):", each.run))]

    def with_progress(self, progress: Progress) -> Tree:
        """The patch that stores it."""
        kept = [*(each for each in self.all_progress if each.run != progress.run), progress][-_RUNS_KEPT:]
        stored = [each.model_dump(mode="json", by_alias=True, exclude_defaults=True) for each in kept]
        return {"data": {AWX: json.dumps(stored)}}

    def cancels(self, name: str) -> bool:
        return self.data.get(CANCEL) == name


def name_of(run: Run) -> str:
    """What a run goes by in the record. Only the names that the operator derives are never used twice."""
    return f"{run.ordinal}:{run.job}" if run.ordinal else run.uid
