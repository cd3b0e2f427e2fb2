"""Runs, how they end, and the ledger that remembers them."""
