"""Asking the cluster whether it would delegate a Job. What the user may not read is unknown, never an error."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.deploys.protection import Exposure, exposure
from jobledger.core.manifest.patch import apply
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger.core.policy import admission
from jobledger.kube import kinds
from jobledger.kube.client import Client
from jobledger.kube.errors import Conflict, Refused

_WEBHOOK = f".delegate.{keys.GROUP}"


class Admitted(NamedTuple):
    """With none of these, nothing is known."""

    job: Tree | None = None
    """The Job, as it would be delegated."""
    is_assumed: bool = False
    """The namespace seems to be delegated, but the cluster would not confirm that."""
    refusal: str = ""
    exposure: Exposure | None = None


class Admission:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.is_labelled, self.policies = cache(self._is_labelled), cache(self._policies)

    def of(self, job: Tree, namespace: str, *, was_delegated: bool) -> Admitted:
        """That the last Job of its stem `was_delegated` serves where the namespace may not be read."""
        if self.is_labelled(namespace) is False or admission.inherent_exemption(job):
            return Admitted(exposure=self.exposure(job, namespace))
        try:
            admitted = self._dry_run(job, namespace)
        except Refused as error:
            refusal = _refusal(error) if _WEBHOOK in error.detail or self.is_labelled(namespace) else ""
            if refusal or not (was_delegated or self.is_labelled(namespace)):
                return Admitted(refusal=refusal)
            return self._assumed(job, namespace)
        if text(admitted, "spec", "managedBy") == keys.OPERATOR:
            return Admitted(admitted)
        return Admitted(exposure=self.exposure(job, namespace))

    def exposure(self, job: Tree, namespace: str) -> Exposure:
        """For a Job that is known not to be delegated."""
        if (is_labelled := self.is_labelled(namespace)) is False:
            return exposure(job, namespace, is_labelled=False)
        if (policies := self.policies(namespace)) is None:  # A rule may have skipped it.
            return exposure(job, namespace, is_labelled=None)
        found = exposure(job, namespace, is_labelled=is_labelled, policies=policies)
        with suppress(Refused, ValueError):
            stem = admission.stem_of(job, policies)
            holders = (kind.kind for kind in kinds.RESOURCES if self._client.get(kind, namespace, stem))
            if found.cause != "exempt" and (holder := next(holders, "")):
                return Exposure("exempt", namespace, f"its stem is that of {holder} {stem}; set {keys.STEM}")
        return found

    def _dry_run(self, job: Tree, namespace: str) -> Tree:
        metadata = mapping(job, "metadata") | {"namespace": namespace}
        try:
            return self._client.create(kinds.JOB, job | {"metadata": metadata}, dry_run=True)
        except Conflict:  # Rules and stems go by a `generateName` as they do by a name.
            nameless = metadata | {"name": "", "generateName": f"{metadata['name']}-"}
            admitted = self._client.create(kinds.JOB, job | {"metadata": nameless}, dry_run=True)
            own = {"name": metadata["name"], "generateName": text(metadata, "generateName")}
            return admitted | {"metadata": admitted["metadata"] | own}

    def _assumed(self, job: Tree, namespace: str) -> Admitted:
        """The dry run was refused, so the webhook's own steps are taken here."""
        decision = admission.on_create(job, self.policies(namespace) or (), lambda _: "")
        if decision.outcome == "denied":
            return Admitted(refusal=decision.message)
        if decision.outcome == "delegated":
            return Admitted(apply(job, decision.patch), is_assumed=True)
        return Admitted(exposure=self.exposure(job, namespace))

    def _is_labelled(self, namespace: str) -> bool | None:
        try:
            found = self._client.get(kinds.NAMESPACE, "", namespace)
        except Refused:
            return None
        return text(found, "metadata", "labels", keys.DELEGATE) == "true"

    def _policies(self, namespace: str) -> Sequence[Tree] | None:
        try:
            return self._client.list_at_once(kinds.JOB_POLICY, namespace)
        except Refused as error:
            return () if error.code == 404 else None


def _refusal(error: Refused) -> str:
    """Nothing, if it may be about the dry run alone. The API server's own words would quote values."""
    if _WEBHOOK in error.detail:
        denial = error.detail.partition("denied the request: ")[2]
        return denial or "the namespace is delegated, and the operator does not answer; start it, or remove the label"
    fields = [field for cause in error.causes if (field := text(cause, "field")).startswith("spec")]
    return f"the API server would refuse it, at {fields[0]}" if error.code == 422 and fields else ""
