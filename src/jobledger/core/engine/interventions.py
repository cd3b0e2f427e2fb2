"""The commands of the person on call: cancel, resolve, forget and approve.

Each is decided on what that person is shown, and names the very run or version that it is about. If the ledger has
moved on by the time they agree, nothing is done. Given twice, each finds nothing left to do.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from jobledger.core.cluster.objects import Job
from jobledger.core.engine.commands import Decision, Subject, UpdateLedger, with_rerun
from jobledger.core.engine.scheduling.repeats import series
from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import Ledger, Reason, Run, State, result_of
from jobledger.core.ledger.interventions import Intervention
from jobledger.core.ledger.states import has_come_to_nothing
from jobledger.core.models import updated
from jobledger.core.resources.approval import Approval
from jobledger.core.text.excerpts import one_line


class Asker(NamedTuple):
    by: str
    reason: str = ""

    def asks(self, command: str, version: str, job: str, now: datetime) -> Intervention:
        by, reason = one_line(self.by), one_line(self.reason)
        return Intervention(command=command, hash=version, job=job, by=by, reason=reason, at=now)


class Cancel(NamedTuple):
    """Have the operator stop a run, or give up one that it has yet to launch."""

    asker: Asker
    version: str = ""

    def decide(self, subject: Subject, now: datetime) -> Decision:
        _check_is_ours(subject, "cancel", "delete its Job")
        unfinished = _unfinished(subject)
        if not (found := [run for run in unfinished if self.version in ("", run.hash)]):
            return self._nothing_left(subject)
        if len({run.hash for run in found}) > 1:
            runs = " and ".join(f"{run.hash} is {run.state}" for run in found)
            raise JobledgerError(f"{subject.stem} has two runs: {runs}; name one with --hash")
        run = found[0]  # Of two with one version, the second was asked for to follow a cancellation.
        if run.cancelled:
            return Decision(f"{_title(subject, run)} is being stopped, {run.cancelled}", awaited=run)
        asked = self.asker.asks("cancel", run.hash, run.job, now)
        change = _unless_moved_on(subject, lambda ledger: _with_cancellation(ledger, run, asked))
        following = "".join(f" Version {each.hash} is queued, and goes next." for each in unfinished if each is not run)
        how = "Stop" if run.uid and not run.state.is_over else "Give up"
        preview = f"{how} {_title(subject, run)}. It fails, and so does whatever waits on it.{following}"
        return Decision(f"cancelled {_title(subject, run)}", change, preview=preview, awaited=run)

    def _nothing_left(self, subject: Subject) -> Decision:
        runs = (run for run in reversed(subject.observed.ledger.runs) if self.version in ("", run.hash))
        if (last := next(runs, None)) and last.cancelled and not last.state.is_success:
            return Decision(f"{_title(subject, last)} has been {last.cancelled}")
        what = f"version {self.version[:63]} of {subject.stem}" if self.version else subject.stem
        raise JobledgerError(f"{what} has no run to cancel; {subject.stem} is {subject.status.state}")


class Resolve(NamedTuple):
    """Take a version that has failed or was lost as done."""

    asker: Asker
    version: str = ""

    def decide(self, subject: Subject, now: datetime) -> Decision:
        _check_has_an_end(subject, "resolve")
        version = self.version or subject.status.hash or ""
        title, (answer, run) = f"version {version[:63]} of {subject.stem}", result_of(subject.observed.ledger, version)
        stale = _answered(subject, version, succeeded=False)
        if answer == "succeeded":
            return Decision(f"{title} is done already", deletions=stale)
        if run is None or not has_come_to_nothing(run.state, run.reason):
            state = f"is {run.state}" if run else "has never run"
            raise JobledgerError(f"{title} {state}; only one that has failed or was lost can be resolved")
        asked = self.asker.asks("resolve", version, run.job, now)
        change = _unless_moved_on(subject, lambda ledger: _with_resolution(ledger, run, asked))
        preview = f"Mark {title} as done, though it is {run.state}: {run.message}. Whatever waits on it goes ahead."
        return Decision(f"resolved {title}; the next deploy passes without a run", change, stale, preview)


class Forget(NamedTuple):
    """Take a version that has completed as not done."""

    asker: Asker
    version: str

    def decide(self, subject: Subject, now: datetime) -> Decision:
        _check_has_an_end(subject, "forget")
        ledger, title = subject.observed.ledger, f"version {self.version[:63]} of {subject.stem}"
        if not _is_done(ledger, self.version):
            if ledger.last_intervention("forget", self.version):
                return Decision(f"{title} has been forgotten already")
            done = [version for version in ledger.versions if _is_done(ledger, version)][-5:]
            raise JobledgerError(
                f"{title} has not completed; {'these have: ' + ', '.join(done) if done else 'none has'}"
            )
        is_current = _is_asked_for(ledger, self.version)
        when = (
            "It is the version that is deployed, so it runs at once." if is_current else "Deploying it runs it again."
        )
        asked = self.asker.asks("forget", self.version, "", now)
        change = _unless_moved_on(subject, lambda stored: _without_completion(stored, asked, is_current))
        stale = _answered(subject, self.version, succeeded=True)
        preview = f"Forget that {title} has completed. {when}"
        return Decision(f"forgot {title}", change, stale, preview, deletes_first=True)


class Approve(NamedTuple):
    """Let the version that waits run, or one that is yet to be deployed."""

    asker: Asker
    version: str = ""

    def decide(self, subject: Subject, now: datetime) -> Decision:
        _check_is_ours(subject, "approve", "nothing holds it back")
        ledger = subject.observed.ledger
        held = ledger.current if ledger.current and ledger.current.reason == Reason.AWAITING_APPROVAL else None
        if held and self.version not in ("", held.hash):
            problem = f"version {held.hash} of {subject.stem} awaits approval, not {self.version[:63]}"
            raise JobledgerError(f"{problem}; see: jobledger history {subject.stem}")
        version = self.version or (held.hash if held else subject.status.hash or "")
        title = f"version {version[:63]} of {subject.stem}"
        if not held and (last := ledger.last_intervention("approve")) and last.hash == version:
            return Decision(f"{title} has been {last.told('approved')}")
        if not (held or self.version):
            raise JobledgerError(
                f"{subject.stem} is {subject.status.state}, and awaits no approval; pass --hash to give one ahead"
            )
        approval = Approval.model_construct(hash=version, by=self.asker.by, reason=one_line(self.asker.reason))
        preview = f"Let {title} run{'' if held else ' once it is deployed'}. No other version is approved by this."
        return Decision(f"approved {title}", preview=preview, approval=approval)


def _unfinished(subject: Subject) -> list[Run]:
    """Oldest first. A series is unfinished between its runs too."""
    ledger, spec = subject.observed.ledger, subject.observed.spec
    own = [run for run in ledger.runs if (run.epoch or run.requests) and run.reason != Reason.SCHEDULED]
    between = ledger.current if ledger.current and spec and (s := series(ledger.current, spec)) and s.next_run else None
    return [run for run in own if not run.state.is_over or run is between]


def _with_cancellation(ledger: Ledger, seen: Run, asked: Intervention) -> Ledger | None:
    run = next(filter(seen.is_same, ledger.runs), None)
    if run is None or (run.state.is_over and not (run.repeats and run is ledger.current)):
        return None
    return ledger if run.cancelled else ledger.record(updated(run, cancelled=asked.told("cancelled"))).tell(asked)


def _with_resolution(ledger: Ledger, seen: Run, asked: Intervention) -> Ledger | None:
    """A run that is deployed gets a successor, which is what its status and its delegated Jobs then show."""
    version, (answer, run) = asked.hash, result_of(ledger, asked.hash)
    if answer == "succeeded":
        return ledger
    if run is None or (run.ordinal, run.uid, run.state) != (seen.ordinal, seen.uid, seen.state):
        return None
    if (current := ledger.current) and current.hash == version:
        done = Run.due(version, asked.at).moved(Reason.RESOLVED, asked.told("resolved"), asked.at)
        ledger = ledger.enqueue(updated(done, forced=True, requests=run.requests, hook=run.hook, release=run.release))
    owed = (*ledger.resolved, version) if current and current.requests else ledger.resolved
    return updated(ledger.with_result(version, State.COMPLETED), created=True, resolved=owed[-20:]).tell(asked)


def _without_completion(ledger: Ledger, asked: Intervention, is_current: bool) -> Ledger | None:
    version = asked.hash
    if not _is_done(ledger, version):
        return ledger
    if _is_asked_for(ledger, version) != is_current:
        return None
    ledger = with_rerun(ledger, ledger.current_ordinal, asked.at) if is_current else ledger
    adopted, resolved = (tuple(each for each in kept if each != version) for kept in (ledger.adopted, ledger.resolved))
    return updated(ledger.with_result(version, State.PENDING), adopted=adopted, resolved=resolved).tell(asked)


def _is_done(ledger: Ledger, version: str) -> bool:
    return ledger.versions.get(version) is State.COMPLETED or version in (*ledger.adopted, *ledger.resolved)


def _is_asked_for(ledger: Ledger, version: str) -> bool:
    """By a resource, which asks for its version all the time. A delegated Job asks once."""
    return ledger.current is not None and ledger.current.hash == version and not ledger.current.requests


def _answered(subject: Subject, version: str, *, succeeded: bool) -> Sequence[Job]:
    """Their outcome is final, and the next deploy would find it. A hook's Job is replaced anyway."""
    observed = subject.observed
    plain = [each for each in observed.requests if each.has_a_release and not each.job.is_hook]
    own = [
        *(j for j in observed.stand_ins if j.hash == version),
        *(r.job for r in plain if r.pin and r.pin.hash == version),
    ]
    return [job for job in own if job.verdict and job.verdict.succeeded == succeeded]


def _unless_moved_on(subject: Subject, change: Callable[[Ledger], Ledger | None]) -> UpdateLedger:
    def checked(ledger: Ledger) -> Ledger:
        if (changed := change(ledger)) is None:
            raise JobledgerError(f"{subject.stem} has changed meanwhile, so its ledger was left alone; look again")
        return changed

    return UpdateLedger(subject.observed.ledger_name, checked)


def _title(subject: Subject, run: Run) -> str:
    return f"{f'Job {run.job}, ' if run.job else ''}version {run.hash} of {subject.stem}"


def _check_is_ours(subject: Subject, verb: str, remedy: str) -> None:
    if subject.status.reason == Reason.UNUSABLE_LEDGER:
        raise JobledgerError(subject.status.message)
    if not (subject.observed.resource or subject.delegated or any(job.epoch for job in subject.observed.jobs)):
        raise JobledgerError(f"cannot {verb} {subject.stem}, which is neither managed nor delegated; {remedy}")


def _check_has_an_end(subject: Subject, verb: str) -> None:
    _check_is_ours(subject, verb, "see jobledger adopt and jobledger rerun")
    if (spec := subject.observed.spec) and spec.is_endless:
        raise JobledgerError(f"cannot {verb} {subject.stem}, which runs again and again; no version of it is ever done")
    if not (subject.observed.resource or subject.delegated):
        raise JobledgerError(f"cannot {verb} {subject.stem}, whose resource has been deleted; see jobledger adopt")
