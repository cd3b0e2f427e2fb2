"""What people have done about a stem, as its ledger keeps it. Field names are part of the ledger's format."""

from pydantic import AwareDatetime

from jobledger.core.models import StoredModel

KEPT = 50
LONGEST_REASON = 300


class Intervention(StoredModel):
    command: str
    """`cancel`, `resolve`, `forget` or `approve`. A later release may add to these."""
    hash: str = ""
    job: str = ""
    by: str = ""
    """The user, as the API server knows them."""
    reason: str = ""
    at: AwareDatetime

    def told(self, done: str) -> str:
        return f"{done} by {self.by}" + (f": {self.reason}" if self.reason else "")
