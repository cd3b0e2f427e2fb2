"""What a pod needs in order to report: a record, the right to write it, and for a playbook the callback.

The record belongs to the ledger, so that a run can finish after its resource is deleted, and the rest belongs
to the record. The rest is named after its content and the record's UID, so it is only ever created.
"""

from collections.abc import Iterator

from jobledger.core import keys
from jobledger.core.ansible import callback, runner
from jobledger.core.engine.actions import CreateRecord, DeleteRecord, Provide, Step
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.identity.hashing import digest
from jobledger.core.manifest import access, patch, sidecar
from jobledger.core.manifest.containers import POD, all_containers
from jobledger.core.manifest.tree import Tree, mapping, sequence
from jobledger.core.resources import Resource, Spec

_VOLUME = "jobledger-record"


def missing(resource: Resource, spec: Spec, observed: Observed) -> Step | None:
    """What must come before a launch. It is provided at each, in case someone has deleted a part."""
    if not resource.reports or observed.is_provided:
        return None
    if observed.record is None:
        metadata = {"name": names.record_name(resource.meta.name), "labels": {keys.RECORD: "true"}}
        return CreateRecord({"metadata": metadata | _place(observed, observed.ledger_name, observed.ledger_uid)})
    record, account = observed.record.meta, access.account(mapping(spec.job_template.spec, *POD))
    name = _name(resource, observed, account)
    rule = access.on_config_maps([record.name], "get", "patch")
    objects = access.grant(name, observed.namespace, {}, [account or name], [rule])
    if spec.ansible_callback:
        metadata = {"name": _name(resource, observed, callback.sources())}
        objects.append({"kind": "ConfigMap", "metadata": metadata, "immutable": True, "data": callback.sources()})
    place = _place(observed, record.name, record.uid)
    return Provide(tuple(each | {"metadata": each["metadata"] | place} for each in objects))


def surplus(observed: Observed) -> Iterator[Step]:
    """A record goes once nothing can write it any more, and what it says has been taken in."""
    resource = observed.resource
    is_wanted = resource and (resource.reports or resource.problem)
    is_in_use = observed.cron_job or any(job.epoch and not job.is_sealed for job in observed.present_jobs)
    if observed.record and not is_wanted and not is_in_use:
        yield DeleteRecord(observed.record)


def with_run_resources(job_spec: Tree, resource: Resource, observed: Observed, run_name: str) -> Tree:
    """A Job's spec with its pod set up to report."""
    if not resource.reports or not (pod := mapping(job_spec, *POD)):
        return job_spec
    variables = [
        {"name": sidecar.RECORD_VARIABLE, "value": names.record_name(resource.meta.name)},
        _from_field(sidecar.JOB_UID_VARIABLE, f"metadata.labels['{keys.JOB_UID}']"),
        _from_field(sidecar.POD_VARIABLE, "metadata.name"),
    ]
    if resource.kind == "AnsibleJob":
        pod = pod | {"containers": [each | {"image": each["image"] or observed.image} for each in pod["containers"]]}
        if resource.spec and not resource.spec.schedule:
            variables.append({"name": runner.RUN_VARIABLE, "value": run_name})
            variables.append({"name": runner.ATTACH_VARIABLE, "value": job_to_attach(resource, observed)})
    else:
        pod = callback.wired(pod, _name(resource, observed, callback.sources()))
    pod = pod if access.account(pod) else pod | {"serviceAccountName": _name(resource, observed, "")}
    pod = _appended(pod, (), volumes=[sidecar.credentials_volume(_VOLUME)])
    mount = {"name": _VOLUME, "mountPath": sidecar.CREDENTIALS, "readOnly": True}
    for path, _ in all_containers(pod):
        pod = _appended(pod, path, env=variables, volumeMounts=[mount])
    return patch.apply(job_spec, [patch.Operation("replace", POD, pod)])


def job_to_attach(resource: Resource, observed: Observed) -> str:
    """A `tower_job_id` that came with the resource names its first run's job."""
    spent = (*map(resource.meta.annotations.get, (keys.LABELLED, keys.ATTACHED)), observed.ledger.attached)
    return "" if resource.tower_job_id in spent else resource.tower_job_id


def _name(resource: Resource, observed: Observed, content: object) -> str:
    version = digest([observed.record and observed.record.meta.uid, content])
    return names.suffixed(f"jobledger-{resource.meta.name}", version)


def _place(observed: Observed, owner: str, uid: str) -> Tree:
    owned = {"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": uid}
    return {"namespace": observed.namespace, "ownerReferences": [owned]}


def _from_field(name: str, field: str) -> Tree:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}}


def _appended(pod: Tree, path: tuple[str | int, ...], **lists: list[Tree]) -> Tree:
    for field, items in lists.items():
        pod = patch.apply(pod, patch.insert(pod, (*path, field), len(sequence(pod, *path, field)), items))
    return pod
