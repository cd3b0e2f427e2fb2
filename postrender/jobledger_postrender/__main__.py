"""`python -m jobledger_postrender`."""

import sys

from jobledger_postrender.main import main

sys.exit(main())
