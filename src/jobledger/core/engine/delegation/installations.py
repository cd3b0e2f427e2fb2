"""Whether a delegated Job comes from the same installation as the one before it.

Helm tells a hook neither its release nor its event, and keeps its records in Secrets. But an uninstall takes the
release's ordinary objects, and a reinstall gives them new UIDs. So a few of those are noted in the ledger as
witnesses. A hook that names no release goes by the Helm releases that were installed along with its first run.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import Enum, auto

from jobledger.core.cluster.objects import LONG_AGO
from jobledger.core.cluster.releases import Release, ReleaseObject, release_objects
from jobledger.core.engine.actions import ListAll, Step, WakeAt
from jobledger.core.engine.observed import Observed
from jobledger.core.identity.rendering import RELEASE_KINDS
from jobledger.core.ledger import Ledger
from jobledger.core.models import updated
from jobledger.core.resources.delegated import DelegatedJob

_LISTS = tuple(map(ListAll, RELEASE_KINDS))
_WITNESSES, _RELEASES = 5, 50
# How long an install may take from its objects to a hook, and from the end of a hook to its objects.
_BEFORE, _AFTER = timedelta(minutes=15), timedelta(hours=1)
_SOONEST_LOOK = timedelta(seconds=1)

Seen = dict[str, list[ReleaseObject]]


class Installation(Enum):
    SAME = auto()
    NEW = auto()
    UNSURE = auto()


def reads(request: DelegatedJob, observed: Observed) -> list[Step]:
    return _unread(observed) if request.has_a_release else []


def judged(request: DelegatedJob, ledger: Ledger, observed: Observed) -> tuple[Installation, Ledger]:
    """And the ledger with the witnesses for the next Job."""
    if not request.has_a_release:
        return Installation.SAME, ledger
    own, seen = request.owner, _seen(observed, request.owner)
    if own and ledger.current and ledger.current.requests and ledger.current.release not in ("", own.name[:64]):
        return Installation.NEW, _anew(request, ledger, seen)
    noted = _with_newcomers(ledger, seen).witnesses
    noted = {str(own): noted[str(own)]} if own and str(own) in noted else noted
    if noted and all(_has_lived_on(uids, seen.get(release, [])) for release, uids in noted.items()):
        witnesses = {release: _witnesses(seen[release]) for release in noted}
        return Installation.SAME, updated(ledger, witnesses=witnesses, installed_since=None, is_looking=False)
    return Installation.NEW if noted else Installation.UNSURE, _anew(request, ledger, seen)


def looks(observed: Observed, now: datetime) -> list[Step]:
    """After a hook that names no release. Unless its own is seen to come, it could not be seen to go."""
    return _unread(observed) if _is_time_to_look(observed, now) else []


def with_sightings(ledger: Ledger, observed: Observed) -> Ledger:
    return _with_newcomers(ledger, _seen(observed, None)) if ledger.is_looking and not _unread(observed) else ledger


def next_look(observed: Observed, now: datetime) -> Iterator[Step]:
    if _is_time_to_look(observed, now):
        yield WakeAt(now + max((now - (_ended(observed.ledger) or now)) / 2, _SOONEST_LOOK))


def _is_time_to_look(observed: Observed, now: datetime) -> bool:
    ended = _ended(observed.ledger) if observed.ledger.is_looking and not observed.waiting else None
    return ended is not None and now < ended + _AFTER


def _ended(ledger: Ledger) -> datetime | None:
    return ledger.current.finished_at if ledger.current and ledger.current.state.is_success else None


def _anew(request: DelegatedJob, ledger: Ledger, seen: Seen) -> Ledger:
    may_precede, asked = request.may_precede_its_release, request.job.meta.created or LONG_AGO + _BEFORE
    is_own = {
        release: request.owner or (not may_precede and asked - _BEFORE <= _born(seen[release])) for release in seen
    }
    witnesses = {release: _witnesses(objects) for release, objects in seen.items() if is_own[release]}
    is_looking = may_precede and not request.owner and request.options.run == "once"
    ledger = updated(ledger, installed_since=asked if may_precede and not witnesses else None, is_looking=is_looking)
    return _with_witnesses(ledger, witnesses)


def _with_newcomers(ledger: Ledger, seen: Seen) -> Ledger:
    """One of these may be the release that the last run came before."""
    since, run = ledger.installed_since, ledger.current
    if since is None or run is None:
        return ledger
    born = {release: _born(objects) for release, objects in seen.items() if release not in ledger.witnesses}
    new = {each: _witnesses(seen[each]) for each, at in born.items() if since <= at <= (run.finished_at or at) + _AFTER}
    return _with_witnesses(ledger, ledger.witnesses | new)


def _with_witnesses(ledger: Ledger, witnesses: dict[str, dict[str, str]]) -> Ledger:
    """Of too many releases none is kept, since the one left out could be the Job's own."""
    if len(witnesses) <= _RELEASES:
        return updated(ledger, witnesses=witnesses)
    return updated(ledger, witnesses={}, installed_since=None, is_looking=False)


def _unread(observed: Observed) -> list[Step]:
    return [each for each in _LISTS if each not in observed.listings]


def _seen(observed: Observed, own: Release | None) -> Seen:
    """The objects of that release, or of each of Helm's."""
    found: Seen = {}
    for each in (each for listing in _LISTS for each in release_objects(listing.kind, observed.listings[listing])):
        for release in each.releases:
            if release == own if own else release.deployer == "helm":
                found.setdefault(str(release), []).append(each)
    return found


def _witnesses(objects: list[ReleaseObject]) -> dict[str, str]:
    """ConfigMaps only for want of others, since charts put a checksum in their names."""
    steady = [each for each in objects if each.kind != "ConfigMap"] or objects
    return {f"{each.kind}/{each.name}": each.uid for each in steady[:_WITNESSES]}


def _born(objects: list[ReleaseObject]) -> datetime:
    return min(each.created for each in objects)


def _has_lived_on(noted: dict[str, str], objects: list[ReleaseObject]) -> bool:
    """By a majority, since an uninstall may miss an object, and an upgrade may drop one."""
    present = {each.uid for each in objects}
    return 2 * sum(uid in present for uid in noted.values()) > len(noted)
