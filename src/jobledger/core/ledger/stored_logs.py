"""The whole logs that are kept beside a ledger: what it notes of each, and each as a ConfigMap."""

import base64
import gzip
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import Field

from jobledger.core import keys
from jobledger.core.errors import JobledgerError, printable
from jobledger.core.ledger.attempts import KEPT
from jobledger.core.ledger.runs import Attempt, Run
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger.core.models import StoredModel

LOG_BYTES = 512 * 1024
LOGS_OF_A_RUN = 3
LOGS_OF_A_LEDGER = 20

_MOST_TEXT = 8 * LOG_BYTES  # Masks and escapes can be longer than what they stand for.
_GZIP = 16 + zlib.MAX_WBITS


class StoredLog(StoredModel):
    """It is noted before its ConfigMap is made, and until that is deleted, so none is ever unaccounted for."""

    key: str = Field(pattern=r"^h[0-9a-f]{10}$")
    """The part of the ConfigMap's name that is its own."""
    run: str
    """The UID of the run's Job."""
    attempt: int
    pod: str
    restart: int = 0
    """How many failures in the same pod came before it."""
    partial: bool = False
    """It was read while the pod still ran."""
    ahead_of: int = 0
    """Its Job's `activeDeadlineSeconds`, if it was read only because that was near."""
    size: int | None = None
    """How many bytes the containers had printed. None until it is stored."""
    problem: str = ""
    """Why it never will be."""

    @property
    def is_due(self) -> bool:
        return self.size is None and not self.problem


class Numbered(NamedTuple):
    """A pod, and the numbers of its attempts: one, and one more for each restart in place."""

    attempt: Attempt
    numbers: range


def numbered(run: Run) -> Iterator[Numbered]:
    """Counted from 1, as `history` counts them."""
    known = sum(each.failures + each.succeeded for each in run.attempts)
    first = 1 + (max(run.failures + run.successes - known, 0) if len(run.attempts) >= KEPT else 0)
    for each in run.attempts:
        count = max(each.failures + each.succeeded, 1)
        yield Numbered(each, range(first, first + count))
        first += count


def content(logs: Mapping[str, str]) -> Tree:
    """The fields of a ConfigMap that holds these containers' logs, in their order."""
    packed = {
        f"{place:02}.{container}.gz": base64.b64encode(gzip.compress(log.encode(), 6, mtime=0)).decode()
        for place, (container, log) in enumerate(logs.items(), 1)
    }
    return {"immutable": True, "binaryData": packed}


def is_stored_log(config_map: Tree | None) -> bool:
    return keys.LOG in mapping(config_map, "metadata", "labels")


def parse(config_map: Tree) -> dict[str, str]:
    """Each container's log. Anyone who writes ConfigMaps may have made it, so it is bounded and escaped again."""
    logs, room = {}, _MOST_TEXT
    try:
        for key, packed in sorted(mapping(config_map, "binaryData").items()):
            raw = zlib.decompressobj(_GZIP).decompress(base64.b64decode(packed), max(room, 1))
            logs[key.partition(".")[2].removesuffix(".gz")] = printable(raw.decode(errors="replace"))
            room -= len(raw)
    except (ValueError, zlib.error):
        name = f"{text(config_map, 'metadata', 'namespace')}/{text(config_map, 'metadata', 'name')}"
        raise JobledgerError(f"ConfigMap {name} holds a damaged log; delete it to see the recorded tail") from None
    return logs
