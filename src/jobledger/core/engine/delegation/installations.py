"""Whether a delegated Job comes from the same installation as the one before it.

Helm tells a hook neither its release nor its event, and keeps its records in Secrets. But an uninstall takes the
release's ordinary objects, and a reinstall gives them new UIDs. So each Job leaves a few of those in the ledger as
witnesses. If nothing names its release, it may be any in the namespace, and all must have lived on.
"""

from datetime import datetime, timedelta
from enum import Enum, auto

from jobledger.core.cluster.releases import ReleaseObject, release_objects
from jobledger.core.engine.actions import ListAll, Step
from jobledger.core.engine.observed import Observed
from jobledger.core.identity.rendering import RELEASE_KINDS
from jobledger.core.ledger import Ledger
from jobledger.core.models import updated
from jobledger.core.resources.delegated import DelegatedJob

_WITNESSES, _RELEASES = 5, 100
# A release's objects follow its pre-install hook within this time. Later ones are another installation's.
_TIME_TO_INSTALL = timedelta(hours=1)


class Installation(Enum):
    SAME = auto()
    NEW = auto()
    UNSURE = auto()


def reads(request: DelegatedJob, observed: Observed) -> list[Step]:
    wanted = map(ListAll, RELEASE_KINDS) if request.has_a_release else ()
    return [each for each in wanted if each not in observed.listings]


def installation(request: DelegatedJob, ledger: Ledger, observed: Observed) -> Installation:
    if not request.has_a_release:
        return Installation.SAME
    seen, noted = _by_release(request, observed), ledger.witnesses
    if request.release in noted:
        noted = {request.release: noted[request.release]}
    if not all(_has_lived_on(uids, seen.get(release, [])) for release, uids in noted.items()):
        return Installation.NEW
    born = (min(each.created for each in objects) for release, objects in seen.items() if release not in noted)
    is_witnessed = bool(noted) and (ledger.has_own_witness or request.release in noted)
    return Installation.SAME if is_witnessed or any(_follows(at, ledger) for at in born) else Installation.UNSURE


def witnessed(ledger: Ledger, request: DelegatedJob, observed: Observed, found: Installation) -> Ledger:
    if not request.has_a_release:
        return ledger
    seen = _by_release(request, observed)
    if len(seen) > _RELEASES:
        return updated(ledger, witnesses={}, has_own_witness=False)
    witnesses = {release: {each.name: each.uid for each in objects[:_WITNESSES]} for release, objects in seen.items()}
    is_among_them = found is Installation.SAME or bool(request.release) or not request.may_precede_its_release
    return updated(ledger, witnesses=witnesses, has_own_witness=bool(seen) and is_among_them)


def _by_release(request: DelegatedJob, observed: Observed) -> dict[str, list[ReleaseObject]]:
    found: dict[str, list[ReleaseObject]] = {}
    own = request.release
    for kind in RELEASE_KINDS:
        for each in release_objects(kind, observed.listings[ListAll(kind)]):
            if not own or own in each.releases:
                found.setdefault(own or each.releases[0], []).append(each)
    return found


def _has_lived_on(noted: dict[str, str], objects: list[ReleaseObject]) -> bool:
    """By a majority, since an uninstall may miss an object, and an upgrade may drop one."""
    present = {each.uid for each in objects}
    return 2 * sum(uid in present for uid in noted.values()) > len(noted)


def _follows(born: datetime, ledger: Ledger) -> bool:
    """Whether a release that has appeared since is the one that the last run came before."""
    last = ledger.current
    if last is None or not last.requests or last.created_at is None:
        return False
    return last.created_at <= born <= (last.finished_at or born) + _TIME_TO_INSTALL
