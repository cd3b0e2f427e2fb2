"""Who asks, and what must hold before they may."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.engine.commands import Subject, UpdateLedger
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger, Reason
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.text.excerpts import one_line


class Asker(NamedTuple):
    by: str
    reason: str = ""

    def asks(self, command: str, version: str, job: str, now: datetime) -> Intervention:
        by, reason = one_line(self.by), one_line(self.reason)
        return Intervention(command=command, hash=version, job=job, by=by, reason=reason, at=now)


def unless_moved_on(subject: Subject, change: Callable[[Ledger], Ledger | None]) -> UpdateLedger:
    """`change` gives None for a ledger that is not as the person was shown it."""

    def checked(ledger: Ledger) -> Ledger:
        if (changed := change(ledger)) is None:
            problem = f"{subject.stem} has changed meanwhile, or the operator has yet to record its run"
            raise JobledgerError(f"{problem}; check that the operator runs, and look again")
        return changed

    return UpdateLedger(subject.observed.ledger_name, checked)


def answered(subject: Subject, version: str, *, succeeded: bool) -> list[Job]:
    """The requests whose outcome the next deploy would find, for it is final. A hook's Job is replaced anyway."""
    observed = subject.observed
    plain = (each.job for each in observed.requests if each.pin and each.pin.hash == version and not each.job.is_hook)
    own = [*(job for job in observed.stand_ins if job.hash == version), *plain]
    return [job for job in own if job.verdict and job.verdict.succeeded == succeeded]


def check_is_ours(subject: Subject, verb: str, remedy: str) -> None:
    if subject.status.reason == Reason.UNUSABLE_LEDGER:
        raise JobledgerError(subject.status.message)
    if not (subject.observed.resource or subject.delegated or any(job.epoch for job in subject.observed.jobs)):
        raise JobledgerError(f"cannot {verb} {subject.stem}, which is neither managed nor delegated; {remedy}")


def check_has_results(subject: Subject, verb: str) -> None:
    """Whether its versions come to an end, and the ledger's word on them is its own."""
    check_is_ours(subject, verb, "see jobledger adopt and jobledger rerun")
    spec, refusal = subject.observed.spec, f"cannot {verb} {subject.stem}"
    if spec and spec.is_endless:
        raise JobledgerError(f"{refusal}, which runs again and again; no version of it is ever done")
    if not (subject.observed.resource or subject.delegated):
        raise JobledgerError(f"{refusal}, whose resource has been deleted; see jobledger adopt")
    if subject.delegated and subject.others:
        raise JobledgerError(f"{refusal}, whose ledger several releases share; give each its own {keys.STEM}")
