"""`unhook`: one install or upgrade hook becomes a plain Job, which runs once per change, not once per deploy."""

from collections.abc import Callable, Iterator

from jobledger.core import keys
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.deployers import Target, hook_events, is_hook
from jobledger.core.manifest.patch import discard
from jobledger.core.manifest.tree import Tree, mapping, sequence, text
from jobledger_postrender.model.manifest import Directory, Manifest
from jobledger_postrender.options import Options
from jobledger_postrender.stream.sources import used_by
from jobledger_postrender.stream.split import Stream
from jobledger_postrender.transforms.waves import PHASES, keep_order

_HOOK_ANNOTATIONS = (
    keys.HELM_HOOK,
    keys.HELM_HOOK_WEIGHT,
    keys.HELM_HOOK_DELETE_POLICY,
    keys.HELM_HOOK_LOG_POLICY,
    keys.ARGO_HOOK,
    keys.ARGO_HOOK_DELETE_POLICY,
)
_BINDINGS = ("RoleBinding", "ClusterRoleBinding")
_NEEDED_KINDS = ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim", "Role", "ClusterRole", *_BINDINGS)


def unhook(stream: Stream, jobs: list[Manifest], target: Target, options_of: Callable[[Manifest], Options]) -> None:
    found = [each for each in stream.objects(lambda d: d.kind in _NEEDED_KINDS) if each.kind in _NEEDED_KINDS]
    objects = Directory((each.namespace, f"{each.kind} {each.name}", each) for each in found)
    bindings = [each for each in found if each.kind in _BINDINGS]
    for job in jobs:
        events = [event for key in (keys.HELM_HOOK, keys.ARGO_HOOK) for event in hook_events(job.annotations, key)]
        if other := next((event for event in events if event not in PHASES), None):
            problem = f"would run this {other[:40]} hook at install; remove the option, or patch that event out"
            raise job.error(("option unhook",), problem)
    needs = {job: list(_needed(job, objects, bindings, target)) for job in jobs if is_hook(job.annotations, target)}
    if target == "argocd":
        keep_order(stream, needs, options_of)
    for job in jobs:
        job.apply("unhook", discard(job.value, ("metadata", "annotations"), *_HOOK_ANNOTATIONS))


def _needed(
    job: Manifest, objects: Directory[Manifest], bindings: list[Manifest], target: Target
) -> Iterator[Manifest]:
    """The stream's ordinary objects that a hook cannot do without."""
    for name in _needs(mapping(job.value, "spec", *POD), bindings):
        versions = objects.find(job.namespace, name)
        ordinary = [version for version in versions if not is_hook(version.annotations, target)]
        if versions and not ordinary:
            problem = f"needs {name}, which exists only as a hook and may be gone by then"
            raise job.error(("option unhook",), f"{problem}; patch out that object's hook annotations")
        yield from ordinary


def _needs(pod: Tree, bindings: list[Manifest]) -> Iterator[str]:
    """The kind and name of each object that a pod cannot do without."""
    yield from (f"{kind} {name}" for kind, name, _ in used_by(pod))
    yield from (f"Secret {text(secret, 'name')}" for secret in sequence(pod, "imagePullSecrets"))
    for volume in sequence(pod, "volumes"):
        yield f"PersistentVolumeClaim {text(volume, 'persistentVolumeClaim', 'claimName')}"
    account = text(pod, "serviceAccountName") or text(pod, "serviceAccount") or "default"
    yield f"ServiceAccount {account}"
    for binding in bindings:
        subjects = [(text(subject, "kind"), text(subject, "name")) for subject in sequence(binding.value, "subjects")]
        if ("ServiceAccount", account) in subjects:
            yield f"{binding.kind} {binding.name}"
            yield f"{text(binding.value, 'roleRef', 'kind')} {text(binding.value, 'roleRef', 'name')}"
