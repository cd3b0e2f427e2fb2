"""What a deploy would do if all that is known is the render before it, which is taken to have succeeded."""

from dataclasses import replace
from datetime import UTC, datetime

from jobledger.core import keys
from jobledger.core.deploys import forecast, order
from jobledger.core.deploys.forecast import Forecast
from jobledger.core.engine.decide import advance
from jobledger.core.engine.observed import Observed
from jobledger.core.engine.scheduling import dependencies
from jobledger.core.identity.differences import immutable_differences
from jobledger.core.ledger import Reason
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.tree import Tree, dig, mapping, text
from jobledger.core.models import updated
from jobledger.core.resources import Resource

CAVEAT = (
    "No cluster was asked: this takes the earlier render as deployed and its Jobs as completed. It cannot know what "
    "runs, has failed, has completed before or is approved, nor whether the namespace is delegated."
)
# Nothing that is told depends on the time.
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def of_resource(old: Tree | None, new: Tree) -> Forecast:
    wanted = Resource.parse(new)
    if old is None or not wanted.meta.name:
        return forecast.of_resource(wanted, Observed(), _ANY_TIME)
    if old["kind"] != new["kind"]:
        expected = forecast.of_resource(wanted, Observed(), _ANY_TIME)
        sequel = "; see jobledger adopt" * (old["kind"] == "Job" and new["kind"] == "ManagedJob")
        return expected._replace(why=f"{expected.why}, in place of a {old['kind']}{sequel}")
    earlier = Resource.parse(old)
    if wanted.spec and (earlier.hash, earlier.spec) == (wanted.hash, wanted.spec):
        return Forecast("schedule" if wanted.spec.schedule or wanted.spec.repeat else "skip", "unchanged")
    expected = forecast.of_resource(wanted, _completed(earlier), _ANY_TIME)
    is_unchanged = expected.why.startswith("unchanged")  # The rest would tell of a run that was only supposed.
    return expected._replace(why="unchanged") if is_unchanged else expected


def _completed(resource: Resource) -> Observed:
    """The stem, once the engine has enqueued the resource's version and that has run."""
    if resource.spec is None:
        return Observed()
    observed = forecast.as_deployed(resource, Observed(readiness=dependencies.assumed_ready(resource.spec)))
    ledger, _ = advance(observed, _ANY_TIME)
    if (run := ledger.current) and run.is_due and not resource.spec.schedule:
        launched = updated(run, uid="earlier", job=resource.stem, final=True)
        ledger = ledger.record(launched.moved(Reason.COMPLETED, "completed", _ANY_TIME))
    return replace(observed, ledger=ledger)


def of_hook(old: Tree | None, new: Tree, events: tuple[str, ...], *, is_changed: bool) -> Forecast:
    expected = forecast.of_hook(order.events_of(new), events)
    if expected.action == "skip":
        return expected
    why = f"{'new' if old is None else 'changed' if is_changed else 'unchanged'}; {expected.why}"
    if old and not is_changed and text(new, *ANNOTATIONS, keys.PREFIX + "run") == "once":
        return Forecast("run", f"{why}, unless it is delegated, as run is once")
    return _if_approved(Forecast("run", why), new) if old is None or is_changed else Forecast("run", why)


def of_plain_job(old: Tree | None, new: Tree, *, is_changed: bool) -> Forecast:
    name = text(new, "metadata", "name")
    if old is None:
        return _if_approved(Forecast("run", "new"), new)
    if not name or (old["kind"], text(old, "metadata", "name")) != ("Job", name):
        return _if_approved(Forecast("run", "changed" if is_changed else "unchanged, but under a new name"), new)
    if immutable_differences(mapping(old, "spec"), mapping(new, "spec")):
        return Forecast("fail", forecast.IMMUTABLE)
    why = "its Job keeps its name, though what it reads changes" if is_changed else "unchanged"
    has_ttl = dig(old, "spec", "ttlSecondsAfterFinished") is not None
    return Forecast("skip", why + "; it runs if its TTL has removed it" * has_ttl)


def _if_approved(expected: Forecast, job: Tree) -> Forecast:
    if keys.APPROVAL not in mapping(job, *ANNOTATIONS):
        return expected
    return Forecast("queue", f"{expected.why}; {forecast.UNAPPROVED}, if it is delegated")
