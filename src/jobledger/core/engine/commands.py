"""What a person may ask of a stem. Each command decides whether it is allowed, and what it comes to.

A command is a class with a `decide`, which raises to refuse. `jobledger.api.commands` carries out any decision.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from jobledger.core.cluster.objects import Job
from jobledger.core.engine.observed import Observed
from jobledger.core.errors import JobledgerError
from jobledger.core.identity import names
from jobledger.core.ledger import Ledger, Reason, Run, State
from jobledger.core.models import updated
from jobledger.core.resources import Status
from jobledger.core.resources.approval import Approval
from jobledger.core.resources.delegated import DelegatedJob


class Subject(Protocol):
    """What a command reads of an `Entry`."""

    @property
    def stem(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def release(self) -> str: ...
    @property
    def status(self) -> Status: ...
    @property
    def run(self) -> Run | None: ...
    @property
    def observed(self) -> Observed: ...
    @property
    def delegated(self) -> bool: ...
    @property
    def others(self) -> Sequence[object]: ...


class UpdateLedger(NamedTuple):
    name: str
    change: Callable[[Ledger], Ledger]
    """It is applied to the ledger as it is by then, and again if someone else writes first."""
    release: str = ""


class Decision(NamedTuple):
    message: str
    update: UpdateLedger | None = None
    deletions: Sequence[Job] = ()
    preview: str = ""
    """What it is about to do, for a command that asks first."""
    deletes_first: bool = False
    """Whether those Jobs must not outlast the ledger's old word, even for a moment."""
    approval: Approval | None = None
    awaited: Run | None = None
    """The run whose end it waits for."""


class Command(Protocol):
    def decide(self, subject: Subject, now: datetime) -> Decision: ...


class Rerun(NamedTuple):
    """Run the current version again, or the plain Job of that name."""

    job: str = ""
    force: bool = False

    def decide(self, subject: Subject, now: datetime) -> Decision:
        observed, stem = subject.observed, subject.stem
        _check_runs_on_request(subject)
        check_idle(subject, "rerun")
        is_ours = observed.resource or subject.delegated
        if is_ours and (current := observed.ledger.current) and current.forced and current.is_due:
            return Decision(f"a rerun of {stem} has been asked for already")
        run = self._ended_run(subject)
        if observed.resource:
            return _rerun_now(subject, run, now)._replace(deletions=_ended_stand_ins(subject))
        if run.requests:
            return _rerun_delegated(subject, run, now)
        if job := observed.job_of(run.uid):
            return Decision(f"recorded and deleted Job {run.job}; the next deploy runs it again", deletions=[job])
        return Decision(f"{stem} has no Job left, so the next deploy runs it")

    def _ended_run(self, subject: Subject) -> Run:
        observed, state, run = subject.observed, subject.status.state, subject.run
        if not (observed.resource or subject.delegated) and (named := observed.job_named(self.job)):
            run = observed.ledger.run_of(named.meta.uid)
            state = run.state if run else state
        if not state or not state.is_over or run is None:
            raise JobledgerError(f"{subject.stem} is {state}, and has yet to run: {subject.status.message}")
        if state.is_success and not self.force:
            raise JobledgerError(f"{subject.stem} is {state}; pass --force to run it all the same")
        return run


class Adopt(NamedTuple):
    """Take a version as done. The subject may bear the name that the Job had before it got this `stem`."""

    stem: str
    version: str

    def decide(self, subject: Subject, now: datetime) -> Decision:
        title = f"{subject.kind} {subject.stem}"
        # A resource decides for itself, except where it says that only a person can know.
        if resource := subject.observed.resource:
            if subject.status.reason not in (Reason.LEDGER_MISSING, Reason.NEVER_SUCCEEDED):
                raise JobledgerError(f"{title} exists, and has decided already; adopt before deploying with --managed")
            if self.version != resource.hash:
                raise JobledgerError(f"{title} asks about version {resource.hash}; pass that as --hash")
        check_idle(subject, "adopt")
        name = names.ledger_name(self.stem)
        update = UpdateLedger(name, lambda ledger: with_adoption(ledger, self.version, now), subject.release)
        failed = [each for each in subject.observed.requests if _fails_its_release(each) and each.options.run == "once"]
        own = [each.job for each in failed if each.pin and each.pin.hash == self.version]
        return Decision(f"adopted {self.stem} {self.version}", update, _ended_stand_ins(subject) if resource else own)


def with_rerun(ledger: Ledger, ordinal: int, now: datetime) -> Ledger:
    """Ask the operator for another run of the current version. It is in the ledger, so no manifest drifts."""
    current = ledger.current
    # Someone may have been quicker, and one request is enough.
    if current is None or current.ordinal != ordinal or not current.state.is_over:
        return ledger
    again = updated(Run.due(current.hash, now), forced=True).moved(Reason.RERUN, "asked for")
    again = updated(again, requests=current.requests, hook=current.hook, release=current.release)
    return ledger.enqueue(again).with_result(current.hash, State.PENDING)


def with_adoption(ledger: Ledger, version: str, now: datetime) -> Ledger:
    if version in ledger.adopted:
        return ledger
    message = "marked as done; a ManagedJob that asks for this version will not run it, nor will run: once"
    note = Run.due(version, now).moved(Reason.ADOPTED, message, now)
    return updated(ledger, adopted=(*ledger.adopted, version)).record(note)


def check_idle(subject: Subject, verb: str) -> None:
    observed = subject.observed
    unfinished = [*(job for job in observed.jobs if job.is_unfinished), *(each.job for each in observed.waiting)]
    if name := next((job.meta.name for job in unfinished), None):
        raise JobledgerError(f"cannot {verb} {subject.stem}: Job {name} is unfinished; wait for it, or delete it")


def _rerun_now(subject: Subject, run: Run, now: datetime) -> Decision:
    observed, stem = subject.observed, subject.stem
    update = UpdateLedger(observed.ledger_name, lambda ledger: with_rerun(ledger, run.ordinal, now))
    message = f"the operator will run {stem} again; see: jobledger logs -f {stem} -n {observed.namespace}"
    return Decision(message, update)


def _rerun_delegated(subject: Subject, run: Run, now: datetime) -> Decision:
    """Only the deployer's Job holds the template, and only the ledger's current run can be asked for again."""
    observed, stem = subject.observed, subject.stem
    asking = [each for each in observed.requests if each.uid in run.requests]
    is_current = run.ordinal == observed.ledger.current_ordinal != 0
    if is_current and any(each.resource for each in asking) and not any(map(_fails_its_release, asking)):
        return _rerun_now(subject, run, now)
    update = None
    if run.state.is_success or observed.ledger.versions.get(run.hash) is State.COMPLETED:
        update = UpdateLedger(observed.ledger_name, lambda ledger: ledger.with_result(run.hash, State.PENDING))
    if not asking:
        return Decision(f"{stem} has no Job left, so the next deploy runs it", update)
    names = ", ".join(each.job.meta.name for each in asking)
    return Decision(f"deleted Job {names}; the next deploy runs it again", update, [each.job for each in asking])


def _fails_its_release(request: DelegatedJob) -> bool:
    """A deployer keeps a plain Job, whose `Failed` condition is final. No run could make the next deploy pass."""
    job = request.job
    return bool(job.verdict and not job.verdict.succeeded) and request.has_a_release and not job.is_hook


def _check_runs_on_request(subject: Subject) -> None:
    stem, spec = subject.stem, subject.observed.spec
    if subject.kind == "CronJob" or subject.status.schedule:
        raise JobledgerError(f"{stem} runs on a schedule; start one run with kubectl create job --from=cronjob/NAME")
    if spec and spec.satisfied_by:
        raise JobledgerError(f"Service {spec.satisfied_by} stands in for {stem}; remove satisfiedBy to run it")


def _ended_stand_ins(subject: Subject) -> list[Job]:
    """A stand-in's outcome is final. The next deploy brings a new one, which gets the new outcome."""
    return [job for job in subject.observed.jobs if job.is_stand_in and job.hash == subject.status.hash and job.verdict]
