"""A JobApproval. It is a kind of its own, so that the right to make one can be granted apart from deploying."""

from typing import Annotated

from pydantic import Field

from jobledger.core.ledger.interventions import LONGEST_REASON
from jobledger.core.models import Model
from jobledger.core.resources.spec import Hash


class Approval(Model):
    hash: Hash
    """The one version that may run."""
    by: Annotated[str, Field(min_length=1, max_length=1024)]
    """Who approves it. Admission holds this to the user who writes it."""
    reason: Annotated[str, Field(max_length=LONGEST_REASON)] = ""
    """Why."""
