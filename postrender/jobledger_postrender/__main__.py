"""`python -m jobledger_postrender`."""

from jobledger_postrender.entrypoints.stdin import script

script()
