"""What a pod needs in order to report: a record, the right to write it, and for a playbook the callback.

The record belongs to the ledger, so that a run can finish after its resource is deleted, and the rest belongs
to the record. The rest is named after its content and the record's UID, so it is only ever created.
"""

from collections.abc import Iterator

from jobledger.core import access, keys, names, patch, sidecar
from jobledger.core.ansible import callback, runner
from jobledger.core.containers import POD, all_containers
from jobledger.core.engine.actions import CreateRecord, DeleteRecord, Provide, Step
from jobledger.core.engine.world import World
from jobledger.core.hashing import digest
from jobledger.core.resources import Resource
from jobledger.core.specs import Spec
from jobledger.core.tree import Tree, mapping, sequence

_VOLUME = "jobledger-record"


def missing(resource: Resource, spec: Spec, world: World) -> Step | None:
    """What must come before a launch. It is provided at each, in case someone has deleted a part."""
    if not resource.reports or world.is_provided:
        return None
    if world.record is None:
        metadata = {"name": names.record_name(resource.meta.name), "labels": {keys.RECORD: "true"}}
        return CreateRecord({"metadata": metadata | _place(world, world.ledger_name, world.ledger_uid)})
    record, account = world.record.meta, access.account(mapping(spec.job_template.spec, *POD))
    name = _name(resource, world, account)
    rule = access.on_config_maps([record.name], "get", "patch")
    objects = access.grant(name, world.namespace, {}, [account or name], [rule])
    if spec.ansible_callback:
        metadata = {"name": _name(resource, world, callback.sources())}
        objects.append({"kind": "ConfigMap", "metadata": metadata, "immutable": True, "data": callback.sources()})
    place = _place(world, record.name, record.uid)
    return Provide(tuple(each | {"metadata": each["metadata"] | place} for each in objects))


def surplus(world: World) -> Iterator[Step]:
    """A record goes once nothing can write it any more, and what it says has been taken in."""
    resource = world.resource
    is_wanted = resource and (resource.reports or resource.problem)
    is_in_use = world.cron_job or any(job.epoch and not job.is_sealed for job in world.present_jobs)
    if world.record and not is_wanted and not is_in_use:
        yield DeleteRecord(world.record)


def equipped(job_spec: Tree, resource: Resource, world: World, run_name: str) -> Tree:
    """A Job's spec with its pod set up to report."""
    if not resource.reports or not (pod := mapping(job_spec, *POD)):
        return job_spec
    variables = [
        {"name": sidecar.RECORD_VARIABLE, "value": names.record_name(resource.meta.name)},
        _from_field(sidecar.JOB_UID_VARIABLE, f"metadata.labels['{keys.JOB_UID}']"),
        _from_field(sidecar.POD_VARIABLE, "metadata.name"),
    ]
    if resource.kind == "AnsibleJob":
        pod = pod | {"containers": [each | {"image": each["image"] or world.image} for each in pod["containers"]]}
        if resource.spec and not resource.spec.schedule:
            variables.append({"name": runner.RUN_VARIABLE, "value": run_name})
            variables.append({"name": runner.ATTACH_VARIABLE, "value": job_to_attach(resource, world)})
    else:
        pod = callback.wired(pod, _name(resource, world, callback.sources()))
    pod = pod if access.account(pod) else pod | {"serviceAccountName": _name(resource, world, "")}
    pod = _appended(pod, (), volumes=[sidecar.credentials_volume(_VOLUME)])
    mount = {"name": _VOLUME, "mountPath": sidecar.CREDENTIALS, "readOnly": True}
    for path, _ in all_containers(pod):
        pod = _appended(pod, path, env=variables, volumeMounts=[mount])
    return patch.apply(job_spec, [patch.Operation("replace", POD, pod)])


def job_to_attach(resource: Resource, world: World) -> str:
    """A `tower_job_id` that came with the resource names its first run's job."""
    spent = (*map(resource.meta.annotations.get, (keys.LABELLED, keys.ATTACHED)), world.ledger.attached)
    return "" if resource.tower_job_id in spent else resource.tower_job_id


def _name(resource: Resource, world: World, content: object) -> str:
    version = digest([world.record and world.record.meta.uid, content])
    return names.suffixed(f"jobledger-{resource.meta.name}", version)


def _place(world: World, owner: str, uid: str) -> Tree:
    owned = {"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": uid}
    return {"namespace": world.namespace, "ownerReferences": [owned]}


def _from_field(name: str, field: str) -> Tree:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}}


def _appended(pod: Tree, path: tuple[str | int, ...], **lists: list[Tree]) -> Tree:
    for field, items in lists.items():
        pod = patch.apply(pod, patch.insert(pod, (*path, field), len(sequence(pod, *path, field)), items))
    return pod
