"""Reading what the operator will find when a planned Job reaches it, for the engine to say what it would do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from jobledger.api.admission import Admission, Admitted
from jobledger.api.reading import now
from jobledger.core.cluster import releases
from jobledger.core.cluster.objects import Job
from jobledger.core.deploys import delegated
from jobledger.core.deploys.forecast import Forecast
from jobledger.core.engine.actions import ListAll, Read
from jobledger.core.engine.delegation.pinning import POLICIES
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger.codec import UnusableLedger
from jobledger.core.manifest.metadata import name_of
from jobledger.core.manifest.tree import Tree
from jobledger.core.views import entries
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.errors import Refused


class Foreseen(NamedTuple):
    forecast: Forecast
    version: str = ""
    runs_once: bool = False


class Foresight:
    """For one Job. `ahead` are the ConfigMaps and JobPolicies that the deploy applies before it."""

    def __init__(self, client: Client, admission: Admission, namespace: str, ahead: Sequence[Tree]) -> None:
        self._client, self._admission, self._namespace = client, admission, namespace
        self._ahead = {(tree["kind"], name_of(tree)): tree for tree in ahead}
        self._unread: list[str] = []

    def of(self, admitted: Admitted, listing: entries.Listing) -> Foreseen:
        assert admitted.job
        try:
            observed = entries.whole(listing, (self._namespace, Job.parse(admitted.job).ledger_name))
        except UnusableLedger as error:
            return Foreseen(Forecast("fail", str(error)))
        observed = delegated.arrived(admitted.job, observed, now())
        observed = self._with_reads(delegated.pinned(self._with_reads(observed)))
        expected, request = delegated.forecast(observed, now()), delegated.request_in(observed)
        if expected.awaits_approval:
            expected = delegated.forecast(self._with_approval(observed, request.job.stem), now())
        if unknown := ["a dry run of it"] * admitted.is_assumed + [*dict.fromkeys(self._unread)]:
            why = expected.why.removesuffix(delegated.ALWAYS)
            expected = expected._replace(why=f"{why}; unsure, as the cluster refused {', '.join(unknown)}")
        return Foreseen(expected, request.pin.hash if request.pin else "", request.options.run == "once")

    def _with_reads(self, observed: Observed) -> Observed:
        steps = delegated.reads(observed)
        objects = {step: self._get(step) for step in steps if isinstance(step, Read)}
        listings = {step: self._list(step) for step in steps if isinstance(step, ListAll)}
        return replace(observed, objects={**observed.objects, **objects}, listings={**observed.listings, **listings})

    def _with_approval(self, observed: Observed, stem: str) -> Observed:
        try:
            approval = self._client.get(kinds.JOB_APPROVAL, self._namespace, stem)
        except Refused:
            self._unread.append("to show its JobApproval")
            return observed
        return replace(observed, objects={**observed.objects, Read(kinds.JOB_APPROVAL.kind, stem): approval})

    def _get(self, step: Read) -> Tree | None:
        if step.kind != kinds.CONFIG_MAP.kind:  # Its account bears only on what follows a failure.
            return None
        try:
            return self._ahead.get(step) or self._client.get(kinds.CONFIG_MAP, self._namespace, step.name)
        except Refused:
            self._unread.append(f"to show ConfigMap {step.name}")
            return None

    def _list(self, step: ListAll) -> Sequence[Tree]:
        if step == POLICIES:
            if (live := self._admission.policies(self._namespace)) is None:
                self._unread.append("to list jobpolicies")
            coming = {name: tree for (kind, name), tree in self._ahead.items() if kind == step.kind}
            return [*({name_of(tree): tree for tree in live or ()} | coming).values()]
        kind = kinds.BY_NAME[step.kind]
        try:
            return list(self._client.metadata(kind, self._namespace, releases.NOT_OURS))
        except Refused:
            self._unread.append(f"to list {kind.plural}")
            return ()
