"""Letting the version that waits run, or one that is yet to be deployed."""

from datetime import datetime
from typing import NamedTuple

from jobledger.core.engine.commands import Decision, Subject
from jobledger.core.engine.interventions.asking import Asker
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Reason
from jobledger.core.resources.approval import Approval
from jobledger.core.text.excerpts import one_line


class Approve(NamedTuple):
    asker: Asker
    version: str = ""

    def decide(self, subject: Subject, now: datetime) -> Decision:
        run = subject.observed.ledger.current
        held = run.hash if run and run.reason == Reason.AWAITING_APPROVAL else ""
        if not (version := self.version or held):
            return _nothing_held(subject)
        title = f"version {version} of {subject.stem}"
        if held and held != version:
            when = f" once it is deployed. Version {held}, which waits now, is not approved by this."
        elif subject.status.state is None:
            when = " once it is deployed. The namespace has no such stem yet, so check the spelling."
        else:
            when = "." if version == subject.status.hash else " once it is deployed."
        approval = Approval.model_construct(hash=version, by=self.asker.by, reason=one_line(self.asker.reason))
        return Decision(f"approved {title}", preview=f"Let {title} run{when}", approval=approval)


def _nothing_held(subject: Subject) -> Decision:
    version = subject.status.hash or ""
    if version and (last := subject.observed.ledger.last_intervention("approve", version)):
        return Decision(f"nothing awaits approval; version {version} of {subject.stem} was {last.told('approved')}")
    raise JobledgerError(
        f"{subject.stem} is {subject.status.state}, and awaits no approval; pass --hash to give one ahead"
    )
