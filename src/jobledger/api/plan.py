"""What deploying some manifests would do to their Jobs, and why."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from jobledger.api.admission import Admission, Admitted
from jobledger.api.delegated_plan import Foresight
from jobledger.api.reading import now
from jobledger.core import keys
from jobledger.core.cluster.objects import LONG_AGO, Job, moment
from jobledger.core.deploys import forecast, order
from jobledger.core.deploys.delegated import as_written
from jobledger.core.deploys.forecast import Forecast
from jobledger.core.deploys.predecessors import own_entry
from jobledger.core.deploys.protection import Exposure
from jobledger.core.engine.history import release_continuity
from jobledger.core.engine.launching.run_job import job_for
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import differences, names
from jobledger.core.identity.inputs import without_last_newline
from jobledger.core.ledger import Run, State
from jobledger.core.ledger.codec import UnusableLedger
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.deployers import Target, is_hook
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.patch import apply, merge
from jobledger.core.manifest.tree import Tree, mapping, sequence, text
from jobledger.core.resources import Resource
from jobledger.core.resources.delegated import DelegatedJob
from jobledger.core.views import entries
from jobledger.core.views.delegated import newest_request
from jobledger.core.views.entries import Entry, Listing
from jobledger.kube import kinds, ledgers
from jobledger.kube.client import Client
from jobledger.kube.errors import Refused
from jobledger.kube.listing import check_complete, list_all
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.stream.split import Input, Inputs, Stream

DEPLOY_EVENTS = ("pre-install", "post-install", "pre-upgrade", "post-upgrade", "PreSync", "Sync", "PostSync")


class Planned(NamedTuple):
    namespace: str
    stem: str
    kind: str
    name: str
    hash: str
    forecast: Forecast
    causes: list[str]
    delegated: bool | None = False
    """None if the cluster would not say."""
    exposure: Exposure | None = None
    """For a hook that runs unprotected, why."""
    runs_once: bool = False


class Planner:
    def __init__(self, client: Client, manifests: bytes, target: Target, release: str = "") -> None:
        """`release` is the Helm release that the manifests are for, if that is known."""
        self._release = release
        self._client, self._target = client, target
        self._prunes = target in ("helm", "argocd")
        self._stream = Stream(manifests)
        self._inputs = Inputs(self._stream)
        self._listed = cache(self._list)
        self._admission = Admission(client)

    def manifests(self) -> list[Manifest]:
        found = self._stream.objects(lambda document: document.kind in ("Job", "ManagedJob"))
        jobs = [each for each in found if each.holds_a_job and each.kind != "CronJob"]
        return [each for each in jobs if text(each.value, "spec", "managedBy") != keys.OPERATOR]

    def plan(self, events: Collection[str] = DEPLOY_EVENTS) -> list[Planned]:
        """`events` are the hook events that the deploy will fire."""
        return [self.planned(manifest, events) for manifest in self.manifests()]

    def planned(self, manifest: Manifest, events: Collection[str] = DEPLOY_EVENTS) -> Planned:
        namespace, is_a_hook = self._namespace(manifest), is_hook(manifest.annotations, self._target)
        if manifest.kind == "ManagedJob":
            return self._as_it_is(manifest, events)
        if not is_a_hook and (live := self._live(manifest)):  # Only a Job that is created passes admission.
            planned, request = self._as_it_is(manifest, events), DelegatedJob(Job.parse(live))
            stem, version = (request.job.stem, request.pin.hash) if request.pin else (planned.stem, planned.hash)
            return planned._replace(stem=stem, hash=version, delegated=request.job.is_delegated)
        if is_a_hook and (idle := self._as_it_is(manifest, events)).forecast.action == "skip":
            return idle._replace(delegated=None if self._admission.is_labelled(namespace) is not False else False)
        admitted = self._admission.of(self._as_sent(manifest), namespace, was_delegated=self.entry(manifest).delegated)
        if admitted.job:
            return self._delegated(manifest, admitted, events)
        planned = self._as_it_is(manifest, events)._replace(delegated=False if admitted.exposure else None)
        if admitted.refusal:
            return planned._replace(forecast=Forecast("fail", admitted.refusal), causes=[])
        return planned._replace(exposure=admitted.exposure if is_a_hook else None)

    def entry(self, manifest: Manifest) -> Entry:
        """What is live of a manifest's stem, or of the name that it had before jobledger."""
        by_ledger = self._listed(self._namespace(manifest))[1]
        stems = (stem_of(manifest), text(manifest.annotations, keys.ORIGINAL_NAME))
        found = filter(None, (by_ledger.get(names.ledger_name(stem)) for stem in stems))
        own = filter(None, (own_entry(each, manifest.value, self._release) for each in found))
        return next(own, None) or entries.blank(self._namespace(manifest), stems[0])

    def causes(self, manifest: Manifest, earlier: Job | None, *, same_references: bool = False) -> list[str]:
        """How a manifest differs from the live resource, else from an earlier Job, and which of its config does."""
        listed, new = self._listed(self._namespace(manifest))[0], _job_spec(manifest.value)
        old = _named(listed.resources, manifest.name) if manifest.kind == "ManagedJob" else None
        if not (old := old or (_named(listed.jobs, earlier.meta.name) if earlier else None)):
            return []
        old_name = text(old, "metadata", "name")
        fields = differences.causes(_job_spec(old), new, old_name, manifest.name, same_references=same_references)
        used = self._inputs.of(mapping(new, *POD), manifest.namespace)
        return [*map(str, fields), *(line for found in used for line in self._config_changes(found, manifest))]

    def config_edited_since(self, manifest: Manifest, started: datetime | None) -> str:
        """A ConfigMap that the Job may have seen otherwise than it is now. Editing one reruns no unrendered Job."""
        for found in self._inputs.of(mapping(_job_spec(manifest.value), *POD), manifest.namespace):
            if found.source.kind == "ConfigMap":
                live = self._client.get(kinds.CONFIG_MAP, self._namespace(manifest), found.source.name)
                for write in sequence(live, "metadata", "managedFields"):
                    has_data = {"f:data", "f:binaryData"} & set(mapping(write, "fieldsV1"))
                    if has_data and (moment(write, "time") or LONG_AGO) > (started or LONG_AGO):
                        return found.source.name
        return ""

    def _as_sent(self, manifest: Manifest) -> Tree:
        """Helm marks all but hooks with their release."""
        if self._target != "helm" or is_hook(manifest.annotations, "helm"):
            return manifest.value
        release = self._release or self.entry(manifest).release
        marks = merge(manifest.value, ANNOTATIONS, {keys.HELM_RELEASE: release}) if release else ()
        return apply(manifest.value, marks)

    def _delegated(self, manifest: Manifest, admitted: Admitted, events: Collection[str]) -> Planned:
        namespace, is_a_hook = self._namespace(manifest), is_hook(manifest.annotations, self._target)
        read = (each for each in self._stream.of_kind("ConfigMap", "JobPolicy") if each.is_near(namespace))
        ahead = [each.value for each in read if order.precedes(each.value, manifest.value, self._target, events)]
        listed, by_ledger = self._listed(namespace)
        expected, version, runs_once = Foresight(self._client, self._admission, namespace, ahead).of(admitted, listed)
        stem = Job.parse(admitted.job or {}).stem
        entry = by_ledger.get(names.ledger_name(stem))
        entry = (entry and own_entry(entry, manifest.value, self._release)) or entries.blank(namespace, stem)
        if is_a_hook and self._live(manifest) and not order.is_replaced(manifest.value, self._target):
            trouble = "but Helm will not replace the Job that is left; add the delete policy before-hook-creation"
            expected = expected._replace(why=f"{expected.why}; {trouble}")
        elif not is_a_hook and (earlier := newest_job(entry.observed)) and not (earlier.is_request or earlier.epoch):
            expected = expected if earlier.verdict else forecast.of_entering(expected, earlier, prunes=self._prunes)
        is_changed = entry.delegated and version not in ("", entry.status.hash) and expected.action != "skip"
        causes = self._delegated_causes(manifest, entry, ahead) if is_changed else []
        kind, is_sure = "Hook" if is_a_hook else "Job", None if admitted.is_assumed else True
        return Planned(namespace, stem, kind, manifest.name, version, expected, causes, is_sure, runs_once=runs_once)

    def _delegated_causes(self, manifest: Manifest, entry: Entry, ahead: list[Tree]) -> list[str]:
        """Once the earlier Job is gone, the ledger knows only its images."""
        new, request = mapping(manifest.value, "spec"), newest_request(entry.observed)
        if request:
            found = differences.causes(as_written(request.manifest), new, request.job.meta.name, manifest.name)
            fields = list(map(str, found))
        else:
            images = {"image": differences.facets(new, manifest.name).get("image", "")}
            fields = differences.facet_changes(entry.run.facets if entry.run else {}, images)
        used = (each for each in self._inputs.of(mapping(new, *POD), manifest.namespace) if each.source.value in ahead)
        with suppress(Refused):  # The forecast has said so.
            fields += [line for each in used for line in self._config_changes(each, manifest)]
        return fields

    def _live(self, manifest: Manifest) -> Tree | None:
        return _named(self._listed(self._namespace(manifest))[0].jobs, text(manifest.value, "metadata", "name"))

    def _as_it_is(self, manifest: Manifest, events: Collection[str]) -> Planned:
        """Where admission has no say."""
        observed = self.entry(manifest).observed
        kind, version, causes = manifest.kind, text(manifest.annotations, keys.HASH), []
        if kind == "ManagedJob":
            wanted = Resource.parse(manifest.value)
            expected, version = self._of_resource(wanted, observed), wanted.hash
            if not observed.resource or observed.resource.hash != version:
                causes = self.causes(manifest, newest_job(observed))
        elif is_hook(manifest.annotations, self._target):
            kind, expected = "Hook", forecast.of_hook(order.events_of(manifest.value), events)
        else:
            expected, causes = self._of_plain_job(manifest, observed)
        if expected.why.startswith("changed") and not causes:
            causes = ["no field or ConfigMap differs: a rerun token, an option or a Secret has changed"]
        return Planned(self._namespace(manifest), stem_of(manifest), kind, manifest.name, version, expected, causes)

    def _of_resource(self, wanted: Resource, observed: Observed) -> Forecast:
        check_complete(self._client, observed)
        try:
            ledgers.read(self._client, observed.namespace, names.ledger_name(wanted.meta.name))
        except UnusableLedger as error:
            return Forecast("fail", str(error))
        reads = [] if observed.resource else release_continuity.reads(forecast.as_deployed(wanted, observed))
        objects = {each: self._client.get(kinds.BY_NAME[each.kind], observed.namespace, each.name) for each in reads}
        expected = forecast.of_resource(wanted, replace(observed, objects=objects), now())
        if expected.action not in ("skip", "fail") and (refusal := self._refusal(wanted, observed.namespace)):
            return Forecast("fail", refusal)
        if not observed.resource and (earlier := newest_job(observed)) and not earlier.epoch:
            return forecast.of_entering(expected, earlier, prunes=self._prunes)
        return expected

    def _refusal(self, wanted: Resource, namespace: str) -> str:
        """Why the API server would not take the operator's Job. Its own words would quote values."""
        if wanted.spec is None or wanted.spec.satisfied_by:
            return ""
        name = names.run_name(wanted.meta.name, "dry-run", wanted.spec.job_template.spec)
        run = Run(hash=wanted.hash, state=State.PENDING, event="create")
        job = job_for(wanted, wanted.spec, run, name, Observed(namespace=namespace))
        try:
            self._tried(job, namespace, name)
        except Refused as error:
            if error.code in (400, 422):
                field = re.search(r"\bspec(\.\w+(\[\d+\])?)+", str(error))
                return "the API server would refuse its Job" + (f", at {field[0]}" if field else "")
        return ""

    def _of_plain_job(self, manifest: Manifest, observed: Observed) -> tuple[Forecast, list[str]]:
        if live := self._live(manifest):
            conflicts = self._conflicts(manifest, live)
            return forecast.of_existing_job(Job.parse(live), conflicts=bool(conflicts)), list(map(str, conflicts))
        earlier, version = newest_job(observed), text(manifest.annotations, keys.HASH)
        is_same = bool(earlier and version and earlier.hash == version)
        causes = [] if is_same else self.causes(manifest, earlier)
        is_changed = bool(causes or (earlier and earlier.hash and version and not is_same))
        prunes = self._prunes and not (earlier and (earlier.epoch or earlier.is_delegated))
        return forecast.of_new_job(earlier, is_changed=is_changed, prunes=prunes), causes

    def _conflicts(self, manifest: Manifest, live: Tree) -> list[differences.Difference]:
        """A difference may be the cluster's own doing, by a default or a webhook. A dry run shows that."""
        if not (found := differences.immutable_differences(as_written(live), mapping(manifest.value, "spec"))):
            return []
        name = names.run_name(manifest.name, "dry-run", mapping(manifest.value, "spec"))
        try:
            admitted = self._tried(manifest.value, self._namespace(manifest), name)
        except Refused:
            return found
        confirmed = differences.immutable_differences(as_written(live), as_written(admitted))
        return confirmed if len(confirmed) < len(found) else found

    def _tried(self, job: Tree, namespace: str, name: str) -> Tree:
        metadata = mapping(job, "metadata") | {"namespace": namespace, "name": name}
        return self._client.create(kinds.JOB, job | {"metadata": metadata}, dry_run=True)

    def _config_changes(self, found: Input, reader: Manifest) -> Iterator[str]:
        """Secrets are never read."""
        if found.source.kind != "ConfigMap":
            return
        live = self._client.get(kinds.CONFIG_MAP, self._namespace(reader), found.source.name)
        old, new = found.entries(live) if live else {}, found.entries()
        if changed := sorted({str(path[1]) for path in old | new if _text(old.get(path)) != _text(new.get(path))}):
            yield f"ConfigMap {found.source.name}: {', '.join(changed[:10])}{', ...' * (len(changed) > 10)}"

    def _namespace(self, manifest: Manifest) -> str:
        return manifest.namespace or self._client.namespace

    def _list(self, namespace: str) -> tuple[Listing, dict[str, Entry]]:
        listed = list_all(self._client, namespace)
        return listed, {entry.ledger: entry for entry in entries.entries(listed, now())}


def jobs_in(manifests: bytes) -> list[Manifest]:
    return [each for each in Stream(manifests).objects(lambda d: d.kind == "Job") if each.is_a("batch", "Job")]


def stem_of(manifest: Manifest) -> str:
    return text(manifest.annotations, keys.STEM) or manifest.name


def newest_job(observed: Observed) -> Job | None:
    """Of the plain ones. A copy counts only where no Job of a deployer's is left."""
    real = (job for job in observed.jobs if not job.is_stand_in and not job.is_hook)
    return max(real, key=lambda job: (not job.copy_of, job.meta.created or LONG_AGO), default=None)


def _job_spec(tree: Tree) -> Tree:
    return mapping(tree, "spec", "jobTemplate", "spec") or as_written(tree)


def _named(trees: Collection[Tree], name: str) -> Tree | None:
    return next((tree for tree in trees if text(tree, "metadata", "name") == name), None)


def _text(entry: str | None) -> str | None:
    return entry and without_last_newline(entry)
