"""First, the ledger is brought up to date with what has happened."""
