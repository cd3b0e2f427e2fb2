"""`approval: required`: a run waits until the stem's JobApproval names its version.

The ledger only tells of approvals, and never grants one: whoever deploys can write to it.
"""

from datetime import datetime

from pydantic import ValidationError

from jobledger.core.engine.actions import Read
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger, Reason, Run
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.manifest.tree import mapping
from jobledger.core.resources import Resource
from jobledger.core.resources.approval import Approval
from jobledger.core.text.excerpts import one_line


def reads(ledger: Ledger, observed: Observed) -> list[Read]:
    resource, run = observed.resource, ledger.current
    if not (resource and run and run.is_due and _needs_one(run, resource)):
        return []
    return [] if _source(resource) in observed.objects else [_source(resource)]


def awaited(run: Run, resource: Resource, observed: Observed) -> Run | None:
    """The run, if it is held back."""
    if not _needs_one(run, resource) or _granted(run, resource, observed):
        return None
    command = f"jobledger approve {resource.stem} --hash {run.hash} -n {observed.namespace}"
    return run.moved(Reason.AWAITING_APPROVAL, f"it needs approval: {command}")


def noted(ledger: Ledger, run: Run, resource: Resource, observed: Observed, now: datetime) -> Ledger:
    """The ledger, telling once of the approval that lets the run go."""
    if (approval := _granted(run, resource, observed)) is None:
        return ledger
    new = Intervention(
        command="approve", hash=run.hash, by=one_line(approval.by), reason=one_line(approval.reason), at=now
    )
    last = ledger.last_intervention("approve")
    return ledger if last and (last.hash, last.by, last.reason) == (new.hash, new.by, new.reason) else ledger.tell(new)


def _needs_one(run: Run, resource: Resource) -> bool:
    return resource.needs_approval and not run.continues and not (resource.spec and resource.spec.satisfied_by)


def _granted(run: Run, resource: Resource, observed: Observed) -> Approval | None:
    try:
        approval = Approval.model_validate(mapping(observed.objects.get(_source(resource)), "spec"))
    except ValidationError:
        return None
    return approval if approval.hash == run.hash else None


def _source(resource: Resource) -> Read:
    return Read("JobApproval", resource.stem)
