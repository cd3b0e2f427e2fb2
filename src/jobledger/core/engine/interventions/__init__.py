"""The commands of the person on call: cancel, resolve, forget and approve.

Each is decided on what that person is shown, and names the very run or version that it is about. If the ledger has
moved on by the time they agree, nothing is done. Given twice, each finds nothing left to do.
"""

from jobledger.core.engine.interventions.approve import Approve
from jobledger.core.engine.interventions.asking import Asker
from jobledger.core.engine.interventions.cancel import Cancel
from jobledger.core.engine.interventions.forget import Forget
from jobledger.core.engine.interventions.resolve import Resolve

__all__ = ["Approve", "Asker", "Cancel", "Forget", "Resolve"]
