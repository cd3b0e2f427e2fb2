"""The recorder sidecar of a hook, and the earlier hooks that give it access to one ledger."""

import json

from jobledger.core import keys
from jobledger.core.identity import names
from jobledger.core.manifest import sidecar
from jobledger.core.manifest.access import account, grant, on_config_maps
from jobledger.core.manifest.containers import POD, all_containers, keep_last_words
from jobledger.core.manifest.deployers import hook_events, rank
from jobledger.core.manifest.tree import Tree, text
from jobledger_postrender.model.job import Job
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.split import Stream
from jobledger_postrender.transforms import injection


def record(stream: Stream, hooks: list[Job], settings: Settings) -> None:
    """Give each hook its sidecar. Hooks of one stem, say for two events, share a ledger and its access."""
    sharing: dict[tuple[str, str], list[Job]] = {}
    access = injection.Access(stream)
    for job in hooks:
        if not settings.image:
            raise job.manifest.option_error("record", "needs the recorder's image; pass --image IMAGE")
        pod = (*job.spec_path, *POD)
        access.check_default(job.manifest, pod, "recording", f"give the hook {keys.PREFIX}record: 'false'")
        own = {text(container, "name") for _, container in all_containers(job.pod)} - {sidecar.NAME}
        job.manifest.apply("record", keep_last_words(job.spec, own), job.spec_path)
        injection.inject(job.manifest, "record", pod, _container(job, settings), names.recorder_access_name(job.stem))
        sharing.setdefault((job.manifest.namespace, job.stem), []).append(job)
    for (namespace, stem), jobs in sharing.items():
        if (namespace, name := names.recorder_access_name(stem)) not in access.bindings:
            rules = [
                {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
                on_config_maps([names.ledger_name(stem)], "get", "create", "patch", "update"),
            ]
            accounts = (account(job.pod) for job in jobs)
            jobs[0].manifest.companions += grant(name, namespace, _earlier_hook(jobs, settings), accounts, rules)


def _container(job: Job, settings: Settings) -> Tree:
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
            first = min(rank(annotations, is_argo) for annotations in every)
            result |= {hook: ",".join(events), order: str(first - 1), policy: before_creation}
    if keys.HELM_FILENAME in every[0]:
        result[keys.HELM_FILENAME] = every[0][keys.HELM_FILENAME]
    return result
