"""Whether a gate may let its pod through."""

from typing import Literal, NamedTuple

from jobledger.core.ledger import Ledger


class Passage(NamedTuple):
    answer: Literal["open", "wait", "fail"]
    why: str


def passage(ledger: Ledger, version: str) -> Passage:
    # A ledger outlives an uninstall, and what it says then is about another installation.
    if not ledger.owner or (state := ledger.versions.get(version)) is None:
        return Passage("wait", "the operator has not taken it up yet")
    if state.releases:
        return Passage("open", state)
    run = next((run for run in reversed(ledger.runs) if (run.hash, run.epoch) == (version, ledger.epoch)), None)
    why = f"{run.state}: {run.message}" if run else state
    is_unlaunchable = run is not None and run.is_stalled and not run.state.is_over
    return Passage("fail" if state.is_over or is_unlaunchable else "wait", why)
