"""Last, what the ledger holds is shown: in the status, and then on the stand-ins."""
