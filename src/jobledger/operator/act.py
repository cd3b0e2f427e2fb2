"""Carrying out the engine's actions. Each one folds what it learnt back into what was observed."""

# A new action fails mypy until it has a case in its group's method.
# mypy: enable-error-code="exhaustive-match"

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import assert_never

from jobledger.core import keys
from jobledger.core.ansible.record import PodRecord
from jobledger.core.cluster import releases
from jobledger.core.cluster.objects import CronJob, Job, Meta, Snapshot
from jobledger.core.engine import actions
from jobledger.core.engine.history import vanished
from jobledger.core.engine.observed import Observed, Refusal
from jobledger.core.identity import rendering
from jobledger.core.ledger import Ledger, Reason
from jobledger.core.manifest.patch import Operation
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger.core.resources import Resource, Status
from jobledger.kube import kinds, ledgers
from jobledger.kube.client import Client
from jobledger.kube.errors import ClusterError, Conflict, NotFound, Refused
from jobledger.operator import events, metrics
from jobledger.operator.cache import Cache
from jobledger.operator.observe import get_job, with_fresh_pods, with_job
from jobledger.operator.pod_logs import PodLogs
from jobledger.operator.queue import Key

log = logging.getLogger(__name__)


class Actor:
    """Acts on one stem for one pass."""

    def __init__(self, client: Client, cache: Cache, key: Key, observed: Observed, config_map: Tree | None) -> None:
        self._client, self._key, self._config_map = client, key, config_map
        self._cache, self.observed = cache, observed
        self._pod_logs = PodLogs(client, key.namespace, self._log)
        self._news: list[events.Event] = []

    def act(self, action: actions.Action, now: datetime) -> None:
        if isinstance(action, actions.Query):
            self._query(action)
        elif isinstance(action, actions.StateWrite):
            self._write_state(action, now)
        elif isinstance(action, actions.JobWrite):
            self._write_job(action, now)
        elif isinstance(action, actions.RunResourceWrite):
            self._write_run_resource(action)
        elif isinstance(action, actions.LogWrite):
            self.observed = self._pod_logs.write(action, self.observed)
        else:
            assert_never(action)

    def announce(self, now: datetime) -> None:
        """Write the Events that have gathered. Those that lead up to a launch wait here, so as not to delay it."""
        news, self._news = self._news, []
        try:
            for event in news:
                self._client.create(kinds.EVENT, event.body(now))
        except ClusterError as error:  # An Event is a courtesy, so one that fails is dropped.
            self._log(str(error))
            # A namespace loses its pods first, and our Role in it later. This may be our only warning.
            if _is_terminating(error):
                self.observed = replace(self.observed, ledger_refusal=Refusal(Reason.NAMESPACE_TERMINATING, str(error)))

    def _query(self, action: actions.Query) -> None:
        match action:
            case actions.ReadLog():
                self.observed = replace(self.observed, logs={**self.observed.logs, action: self._pod_logs.tail(action)})
            case actions.Read(kind, name):
                if kind == kinds.JOB_APPROVAL.kind:
                    self._cache.dependencies.subscribe(self._key, kinds.JOB_APPROVAL, name)
                tree = self._client.get(kinds.BY_NAME[kind], self._key.namespace, name)
                self.observed = replace(self.observed, objects={**self.observed.objects, action: tree})
            case actions.ListAll(kind):
                self.observed = replace(self.observed, listings={**self.observed.listings, action: self._list(kind)})
            case actions.FindVerdict(uid):
                told = self._client.list_at_once(kinds.EVENT, self._key.namespace, fields=f"involvedObject.uid={uid}")
                verdicts = {**self.observed.verdicts, uid: vanished.verdicts(told).get(uid)}
                self.observed = replace(self.observed, verdicts=verdicts)
            case actions.LookUp(reference):
                found = self._cache.dependencies.look_up(self._key, reference)
                self.observed = replace(self.observed, readiness={**self.observed.readiness, reference: found})

    def _write_state(self, action: actions.StateWrite, now: datetime) -> None:
        match action:
            case actions.WriteLedger(ledger):
                self._write_ledger(ledger, now)
            case actions.PatchResource(resource, patch):
                written = self._client.patch(kinds.BY_NAME[resource.kind], resource.meta, patch)
                self.observed = replace(self.observed, resource=Resource.parse(written))
            case actions.RestoreResource(resource, rendered, acknowledgement):
                self._restore(resource, rendered, acknowledgement.job.patched_by)
                self._write_job(acknowledgement, now)
            case actions.WriteStatus(resource, status):
                self._write_status(resource, status, now)

    def _write_job(self, action: actions.JobWrite, now: datetime) -> None:
        match action:
            case actions.CreateJob(body):
                self._create_job(body)
            case actions.PatchJob(purpose, job, patch):
                self._update_job(self._patch_job(job, patch))
                self._log(f"{purpose} Job", job=job.meta.name)
            case actions.PinVersion(job, pin):
                self._update_job(
                    self._client.patch(kinds.JOB, job.meta, {"metadata": {"annotations": {keys.PINNED: pin}}})
                )
                self._news.append(events.of_pin(job))
            case actions.DeleteJob(purpose, job, if_unchanged):
                self._client.delete(kinds.JOB, job.meta, if_unchanged=if_unchanged)
                self._refresh_job(job.meta.name)
                if job.is_unfinished and not job.is_held:  # It leaves pods behind, which the next run must not overlap.
                    self.observed = with_fresh_pods(self._client, self.observed, {job.meta.uid})
                self._log(f"delete Job ({purpose})", job=job.meta.name)
            case actions.MirrorResult(request, status):
                self.announce(now)
                self._update_job(self._client.patch(kinds.JOB, request.meta, {"status": status}, "status"))
            case actions.ApplyCronJob(body):
                self._apply_cron_job(body)
            case actions.DeleteCronJob(cron_job):
                self._client.delete(kinds.CRON_JOB, cron_job.meta)
                self.observed = replace(self.observed, cron_job=None)
                self._log("delete CronJob")

    def _write_run_resource(self, action: actions.RunResourceWrite) -> None:
        match action:
            case actions.CreateSnapshot(body):
                self._create_snapshot(body)
            case actions.DeleteSnapshot(snapshot):
                self._client.delete(kinds.CONFIG_MAP, snapshot.meta)
                self.observed = replace(
                    self.observed, snapshots=tuple(s for s in self.observed.snapshots if s != snapshot)
                )
            case actions.CreateRecord(body):
                self._create_record(body)
            case actions.PatchRecord(record, patch):
                written = self._client.patch(kinds.CONFIG_MAP, record.meta, patch)
                self.observed = replace(self.observed, record=PodRecord.parse(written))
            case actions.DeleteRecord(record):
                self._client.delete(kinds.CONFIG_MAP, record.meta)
                self.observed = replace(self.observed, record=None)
            case actions.Provide(objects):
                self._provide(objects)

    def _list(self, kind: str) -> list[Tree]:
        if kind != kinds.JOB_POLICY.kind:
            return list(self._client.metadata(kinds.BY_NAME[kind], self._key.namespace, releases.NOT_OURS))
        try:
            return list(self._client.list(kinds.JOB_POLICY, self._key.namespace))
        except NotFound:  # Without the CRD there are none.
            return []

    def _write_ledger(self, ledger: Ledger, now: datetime) -> None:
        observed = self.observed
        owners = [observed.resource, *reversed(observed.jobs), *observed.pods]
        release = next((found.meta.release for found in owners if found and found.meta.release), "")
        stored = ledgers.Stored(self._key.namespace, self._key.ledger, self._config_map, observed.ledger)
        try:
            self._config_map = ledgers.write(self._client, stored, ledger, release).config_map
        except Refused as error:
            if error.is_transient or isinstance(error, Conflict) or (error.code == 404 and stored.config_map):
                raise
            # A 404 on creation: the namespace is gone.
            is_gone = error.code == 404 or _is_terminating(error)
            reason = Reason.NAMESPACE_TERMINATING if is_gone else Reason.LEDGER_REFUSED
            self.observed = replace(observed, ledger_refusal=Refusal(reason, str(error)))
            return
        self.observed = replace(observed, ledger=ledger, ledger_uid=text(self._config_map, "metadata", "uid"))
        self._report_transitions(observed.ledger, ledger)
        news = [e for each in observed.waiting for e in events.of_request(each, observed.ledger, ledger)]
        self._news += news
        if news and not (ledger.current and ledger.current.reason == Reason.LAUNCHING):
            self.announce(now)

    def _report_transitions(self, old: Ledger, new: Ledger) -> None:
        if self.observed.resource and self.observed.resource.epoch and not old.epoch:
            self._log("rebuild the ledger")  # Its runs are no news.
            return
        for run in new.runs:
            before = next(filter(run.is_same, old.runs), None)
            if before is None or before.state is not run.state:
                self._log(f"run is {run.state}", job=run.job, hash=run.hash, reason=run.reason)
                if run.state.is_over and not (before and before.state.is_over):
                    metrics.RUNS_ENDED.labels(run.state).inc()

    def _restore(self, resource: Resource, rendered: Tree, manager: str) -> None:
        """The fields stay the deployer's, so that a later move to server-side apply meets no conflict."""
        wanted, where = mapping(rendered, "metadata", "annotations"), ("metadata", "annotations")
        surplus = [key for key in rendering.RESTORED if key in resource.meta.annotations and key not in wanted]
        operations = [
            Operation("add", ("spec",), rendered["spec"]),
            *(Operation("add", (*where, key), value) for key, value in wanted.items()),
            *(Operation("remove", (*where, key)) for key in surplus),
        ]
        try:
            written = self._client.json_patch(
                kinds.MANAGED_JOB, resource.meta, [each.as_json() for each in operations], manager
            )
        except Refused as error:
            if error.is_transient or isinstance(error, Conflict | NotFound):
                raise
            # The deployer's own patch is refused too. The server's words could quote the template.
            self._log(f"cannot restore the rendered spec: HTTP {error.code}")
            return
        self.observed = replace(self.observed, resource=Resource.parse(written))
        self._log("restore the rendered spec", hash=text(rendered, "spec", "hash"))

    def _create_snapshot(self, body: Tree) -> None:
        try:
            found = self._client.create(kinds.CONFIG_MAP, body)
        except Refused as error:
            is_taken = isinstance(error, Conflict)
            name = body["metadata"]["name"]
            found = (self._client.get(kinds.CONFIG_MAP, self._key.namespace, name) if is_taken else None) or {}
            if rendering.data_digest(found) != rendering.data_digest(body):
                self._note_refusal(error)
                return
        self.observed = replace(self.observed, snapshots=(*self.observed.snapshots, Snapshot.parse(found)))

    def _create_job(self, body: Tree) -> None:
        name = body["metadata"]["name"]
        try:
            self._update_job(self._client.create(kinds.JOB, body))
            metrics.JOBS_CREATED.inc()
        except Refused as error:
            # The name is derived, so a Job that has it is this run's own, from a pass that was cut short.
            if isinstance(error, Conflict) and ((job := self._refresh_job(name)) is None or job.is_new):
                return
            self._note_refusal(error)

    def _patch_job(self, job: Job, patch: Tree) -> Tree:
        """The Job controller notes that a new Job is suspended just as we resume it, which changes no decision."""
        if not job.is_held:
            return self._client.patch(kinds.JOB, job.meta, patch)
        watched = next((each for each in self._cache.jobs(self._key) if _is_alike(each, job)), job)
        try:
            return self._client.patch(kinds.JOB, watched.meta, patch)
        except Conflict:
            if not ((found := get_job(self._client, self._key, job.meta.name)) and _is_alike(found, job)):
                raise
            return self._client.patch(kinds.JOB, found.meta, patch)

    def _create_record(self, body: Tree) -> None:
        try:
            self.observed = replace(self.observed, record=PodRecord.parse(self._client.create(kinds.CONFIG_MAP, body)))
        except Refused as error:  # If another replica was quicker, the next try finds its record.
            self._note_refusal(error)

    def _provide(self, objects: tuple[Tree, ...]) -> None:
        try:
            for body in objects:
                if not self._ensure(body):  # Stop here, so that no binding follows someone else's Role.
                    message = f"{body['kind']} {body['metadata']['name']} is not as the operator makes it; delete it"
                    self.observed = replace(self.observed, launch_refusal=Refusal(Reason.NAME_TAKEN, message))
                    return
            self.observed = replace(self.observed, is_provided=True)
        except Refused as error:
            self._note_refusal(error)

    def _ensure(self, body: Tree) -> bool:
        """Create it, or tell whether what has its name will do. An account or a binding grants nothing by itself."""
        kind = kinds.BY_NAME[body["kind"]]
        with suppress(Conflict):
            self._client.create(kind, body)
            return True
        if kind not in (kinds.ROLE, kinds.CONFIG_MAP):
            return True
        found = self._client.get(kind, self._key.namespace, body["metadata"]["name"]) or {}
        return all(found.get(field) == body[field] for field in body if field != "metadata")

    def _apply_cron_job(self, body: Tree) -> None:
        exists = self.observed.cron_job is not None
        try:
            written = (self._client.replace if exists else self._client.create)(kinds.CRON_JOB, body)
            self.observed = replace(self.observed, cron_job=CronJob.parse(written))
            self._log("apply CronJob")
        except Refused as error:
            if exists and isinstance(error, Conflict | NotFound):
                raise
            self._note_refusal(error)

    def _note_refusal(self, error: Refused) -> None:
        if error.is_transient and "webhook" not in error.detail:
            raise error
        self.observed = replace(self.observed, launch_refusal=_refusal(error))

    def _write_status(self, resource: Resource, status: Status, now: datetime) -> None:
        meta = resource.meta
        body = {"metadata": {"namespace": meta.namespace, "name": meta.name, "resourceVersion": meta.version}}
        written = self._client.replace(kinds.BY_NAME[resource.kind], body | {"status": status.as_json()}, "status")
        after = replace(resource, meta=Meta.parse(written), status=status)
        is_namesake = resource is self.observed.namesake
        self.observed = (
            replace(self.observed, namesake=after) if is_namesake else replace(self.observed, resource=after)
        )
        self._news += events.of_status(resource, status)
        self.announce(now)

    def _update_job(self, tree: Tree) -> None:
        job = Job.parse(tree)
        self.observed = with_job(self.observed, job.meta.name, job)

    def _refresh_job(self, name: str) -> Job | None:
        job = get_job(self._client, self._key, name)
        self.observed = with_job(self.observed, name, job)
        return job

    def _log(self, message: str, **fields: str) -> None:
        log.info("%s", message, extra={"fields": {"namespace": self._key.namespace, "stem": self._key.stem} | fields})


def _is_alike(one: Job, other: Job) -> bool:
    """Whether they differ only in what no decision reads."""
    return one == replace(other, meta=replace(other.meta, version=one.meta.version))


def _is_terminating(error: ClusterError) -> bool:
    return isinstance(error, Refused) and any(cause.get("reason") == "NamespaceTerminating" for cause in error.causes)


def _refusal(error: Refused) -> Refusal:
    """A template that fails the API's own validation will fail it tomorrow too. A policy or quota may change."""
    faults = [cause for cause in error.causes if cause.get("field")]
    if error.code == 422 and faults:
        return Refusal(Reason.INVALID_TEMPLATE, error.faults(), retryable=False)
    if error.code == 400 and "denied the request" not in error.detail:
        return Refusal(Reason.INVALID_TEMPLATE, error.detail, retryable=False)
    return Refusal(Reason.QUOTA_EXCEEDED if error.is_by_quota else Reason.REFUSED, error.detail)
