"""`python -m jobledger_postrender`."""

from jobledger_postrender.main import script

script()
