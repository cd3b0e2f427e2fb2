"""Runs, how they end, and the ledger that remembers them."""

from jobledger.core.ledger.ledger import Ledger
from jobledger.core.ledger.results import Result, result_of
from jobledger.core.ledger.runs import Attempt, Run
from jobledger.core.ledger.states import Reason, State

__all__ = ["Attempt", "Ledger", "Reason", "Result", "Run", "State", "result_of"]
