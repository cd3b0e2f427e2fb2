"""Whether a gate may let its pod through."""

from typing import Literal, NamedTuple

from jobledger.core.ledger.ledger import Ledger
from jobledger.core.ledger.results import result_of


class Passage(NamedTuple):
    answer: Literal["open", "wait", "fail"]
    why: str


def passage(ledger: Ledger, version: str) -> Passage:
    answer, run = result_of(ledger, version)
    # A ledger outlives an uninstall, and what it says then is about another installation.
    if not ledger.owner or run is None:
        return Passage("wait", "the operator has not enqueued it yet")
    if answer == "succeeded":
        return Passage("open", ledger.versions.get(version, run.state))
    why = run.state if run.message == run.state else f"{run.state}: {run.message}"
    return Passage("fail" if answer == "failed" else "wait", why)
