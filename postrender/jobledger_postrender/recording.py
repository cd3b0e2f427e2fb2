"""The recorder sidecar of a hook, and the earlier hooks that give it access to one ledger."""

import json
import re
from collections.abc import Iterator

from jobledger.core import keys, names, patch, sidecar
from jobledger.core.containers import POD, all_containers, keep_last_words
from jobledger.core.deployers import hook_events
from jobledger.core.patch import Operation, insert, merge
from jobledger.core.tree import Tree, dig, mapping, sequence, text
from jobledger_postrender.job import Job
from jobledger_postrender.manifest import Manifest
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.split import Stream

_RBAC = "rbac.authorization.k8s.io"
_IMAGE_USER = 65532


def record(stream: Stream, hooks: list[Job], settings: Settings) -> None:
    """Give each hook its sidecar. Hooks of one stem, say for two events, share a ledger and its access."""
    sharing: dict[tuple[str, str], list[Job]] = {}
    existing = stream.objects(lambda document: document.kind in ("RoleBinding", "ClusterRoleBinding"))
    existing += stream.objects(lambda document: document.kind == "ServiceAccount")
    for job in hooks:
        if not settings.image:
            raise job.manifest.error(("option record",), "needs the recorder's image; pass --image IMAGE")
        if not _account(job.spec):
            _check_needs_nothing_of_default(job, existing)
        _inject(job, settings)
        sharing.setdefault((job.manifest.namespace, job.stem), []).append(job)
    granted = {(found.namespace, found.name) for found in existing if found.kind == "RoleBinding"}
    for (namespace, stem), jobs in sharing.items():
        if (namespace, _access_name(stem)) not in granted:
            jobs[0].manifest.companions += _access(jobs, settings)


def without_recorder(spec: Tree, stem: str) -> Tree:
    """A hook's `spec` without what an earlier render injected."""
    pod = dict(mapping(spec, *POD))
    for field in ("initContainers", "volumes"):
        pod[field] = [item for item in sequence(pod, field) if text(item, "name") != sidecar.NAME]
    if pod.get("serviceAccountName") == _access_name(stem):
        del pod["serviceAccountName"]
    return patch.apply(spec, [Operation("replace", POD, pod)])


def _access_name(stem: str) -> str:
    return names.shorten(f"{sidecar.NAME}.{stem}", names.OBJECT_NAME_LIMIT)


def _account(spec: Tree) -> str:
    return text(spec, *POD, "serviceAccountName") or text(spec, *POD, "serviceAccount")


def _check_needs_nothing_of_default(job: Job, existing: list[Manifest]) -> None:
    """A pod that names no account gets its own, and would lose what the chart gives to `default`."""
    for found in existing:
        subjects = sequence(found.value, "subjects")
        accounts = [(text(s, "kind"), text(s, "name"), text(s, "namespace") or found.namespace) for s in subjects]
        accounts.append((found.kind, found.name, found.namespace))
        places = {namespace for *account, namespace in accounts if account == ["ServiceAccount", "default"]}
        if places and (not job.manifest.namespace or places & {"", job.manifest.namespace}):
            raise job.manifest.error(
                (*job.spec_path, *POD, "serviceAccountName"),
                f"is unset, so recording would take it off the default account that {found} sets up; "
                f"set it to default, or give the hook {keys.PREFIX}record: 'false'",
            )


def _inject(job: Job, settings: Settings) -> None:
    def step(operations: Iterator[Operation]) -> None:
        job.manifest.apply("record", operations, under=job.spec_path)

    own = [text(container, "name") for _, container in all_containers(job.pod)]
    step(keep_last_words(job.spec, set(own) - {sidecar.NAME}))
    step(merge(job.spec, POD, {} if _account(job.spec) else {"serviceAccountName": _access_name(job.stem)}))
    step(_put_first(job.spec, "initContainers", _container(job, settings)))
    step(_put_first(job.spec, "volumes", _volume()))


def _put_first(spec: Tree, field: str, item: Tree) -> Iterator[Operation]:
    present = [text(other, "name") for other in sequence(spec, *POD, field)]
    if item["name"] not in present:
        yield from insert(spec, (*POD, field), 0, [item])
    elif dig(spec, *(path := (*POD, field, present.index(item["name"])))) != item:
        yield Operation("replace", path, item)


def _container(job: Job, settings: Settings) -> Tree:
    security: Tree = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    # Any user but root will do, and some clusters insist on choosing it.
    if dig(job.pod, "securityContext", "runAsUser") == 0:
        security["runAsUser"] = _IMAGE_USER
    return {
        "name": sidecar.NAME,
        "image": settings.image,
        "restartPolicy": "Always",
        # Blocked, a SIGTERM that comes before Python is up waits for it.
        "command": ["env", "--block-signal=TERM", "jobledger-recorder"],
        "env": [
            # Kubernetes expands $(NAME) in a value, so JSON's escape stands in for any dollar sign.
            {"name": sidecar.JOB_VARIABLE, "value": json.dumps(_brief(job)).replace("$", "\\u0024")},
            {"name": sidecar.POD_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
        "volumeMounts": [{"name": sidecar.NAME, "mountPath": sidecar.CREDENTIALS, "readOnly": True}],
        "resources": {
            "requests": {"cpu": "50m", "memory": "48Mi"},
            "limits": {"cpu": "500m", "memory": "128Mi"},
        },
        "securityContext": security,
    }


def _brief(job: Job) -> Tree:
    """As much of the Job as the recorder needs, since it may not read the Job itself."""
    annotations = job.manifest.annotations
    release = text(job.manifest.value, "metadata", "labels", keys.INSTANCE)
    return {
        "metadata": {
            "annotations": {k: str(annotations[k]) for k in (keys.HASH, keys.STEM, keys.LOG_TAIL) if k in annotations},
            "labels": {keys.INSTANCE: release} if release else {},
        },
        "spec": {field: job.spec[field] for field in sidecar.JOB_FIELDS if job.spec.get(field) is not None},
    }


def _volume() -> Tree:
    """The recorder's own token, since many charts turn automounting off."""
    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    return {"name": sidecar.NAME, "projected": {"sources": sources}}


def _access(jobs: list[Job], settings: Settings) -> list[Tree]:
    name, namespace = _access_name(jobs[0].stem), jobs[0].manifest.namespace
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **place, "annotations": _earlier_hook(jobs, settings)}
    accounts = sorted({_account(job.spec) for job in jobs})
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
        {
            "apiGroups": [""],
            "resources": ["configmaps"],
            "resourceNames": [names.ledger_name(jobs[0].stem)],
            "verbs": ["get", "create", "patch", "update"],
        },
    ]
    return [
        *([{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}] if name in accounts else []),
        {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": rules},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
            # With no namespace, a subject is in the binding's own.
            "subjects": [{"kind": "ServiceAccount", "name": account, **place} for account in accounts],
        },
    ]


def _earlier_hook(jobs: list[Job], settings: Settings) -> Tree:
    """Annotations for an object that must exist whenever one of these hooks runs.

    It is deleted only before its own re-creation: on a timeout, Helm would delete a `hook-succeeded` object
    while the Job still runs.
    """
    every = [job.manifest.annotations for job in jobs]
    is_argo = settings.target == "argocd"
    result: Tree = {}
    for hook, order, policy, before_creation in (
        (keys.HELM_HOOK, keys.HELM_HOOK_WEIGHT, keys.HELM_HOOK_DELETE_POLICY, "before-hook-creation"),
        (keys.ARGO_HOOK, keys.ARGO_SYNC_WAVE, keys.ARGO_HOOK_DELETE_POLICY, "BeforeHookCreation"),
    )[: 2 if is_argo else 1]:
        if events := dict.fromkeys(event for annotations in every for event in hook_events(annotations, hook)):
            if not is_argo and events.keys() & {"test", "test-success"}:
                # `helm test --filter` runs only the hooks that it names, and a pod cannot start without its account.
                events |= dict.fromkeys(("pre-install", "pre-upgrade"))
            first = min(_rank(annotations, is_argo) for annotations in every)
            result |= {hook: ",".join(events), order: str(first - 1), policy: before_creation}
    if keys.HELM_FILENAME in every[0]:
        result[keys.HELM_FILENAME] = every[0][keys.HELM_FILENAME]
    return result


def _rank(annotations: Tree, is_argo: bool) -> int:
    """A hook's place in the order. Both deployers take what they cannot parse for 0."""
    for key in (keys.ARGO_SYNC_WAVE, keys.HELM_HOOK_WEIGHT)[0 if is_argo else 1 :]:
        if re.fullmatch("[-+]?[0-9]+", spelling := str(annotations.get(key))):
            return int(spelling[:19])
    return 0
