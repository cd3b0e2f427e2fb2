"""The operator: watches enqueue stems, and workers observe, decide and act on one stem at a time."""
