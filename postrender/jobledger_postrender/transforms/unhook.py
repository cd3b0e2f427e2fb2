"""`unhook`: one install or upgrade hook becomes a plain Job, which runs once per change, not once per deploy."""

from collections.abc import Iterator

from jobledger.core import keys
from jobledger.core.manifest.access import account
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.deployers import Target, hook_events, is_hook
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.patch import discard
from jobledger.core.manifest.pod_refs import config_references, references
from jobledger.core.manifest.tree import Tree, mapping, sequence, text
from jobledger_postrender.model.manifest import Directory, Manifest, by_kind
from jobledger_postrender.settings import OptionsOf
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


def unhook(stream: Stream, jobs: list[Manifest], target: Target, options_of: OptionsOf) -> None:
    objects, bindings = by_kind(stream.of_kind(*_NEEDED_KINDS)), stream.of_kind(*_BINDINGS)
    for job in jobs:
        events = [event for key in (keys.HELM_HOOK, keys.ARGO_HOOK) for event in hook_events(job.annotations, key)]
        if other := next((event for event in events if event not in PHASES), None):
            problem = f"would run this {other[:40]} hook at install; remove the option, or patch that event out"
            raise job.option_error("unhook", problem)
    needs = {job: list(_needed(job, objects, bindings, target)) for job in jobs if is_hook(job.annotations, target)}
    if target == "argocd":
        keep_order(stream, needs, options_of)
    for job in jobs:
        job.apply("unhook", discard(job.value, ANNOTATIONS, *_HOOK_ANNOTATIONS))


def _needed(
    job: Manifest, objects: Directory[Manifest], bindings: list[Manifest], target: Target
) -> Iterator[Manifest]:
    """The stream's ordinary objects that a hook cannot do without."""
    for name in _needs(mapping(job.value, "spec", *POD), bindings):
        versions = objects.find(job.namespace, name)
        ordinary = [version for version in versions if not is_hook(version.annotations, target)]
        if versions and not ordinary:
            problem = f"needs {name}, which exists only as a hook and may be gone by then"
            raise job.option_error("unhook", f"{problem}; patch out that object's hook annotations")
        yield from ordinary


def _needs(pod: Tree, bindings: list[Manifest]) -> Iterator[str]:
    """The kind and name of each object that a pod cannot do without."""
    for kind, name, _ in (
        *config_references(pod),
        *references(pod, "Secret"),
        *references(pod, "PersistentVolumeClaim"),
    ):
        yield f"{kind} {name}"
    own = account(pod) or "default"
    yield f"ServiceAccount {own}"
    for binding in bindings:
        subjects = [(text(subject, "kind"), text(subject, "name")) for subject in sequence(binding.value, "subjects")]
        if ("ServiceAccount", own) in subjects:
            yield f"{binding.kind} {binding.name}"
            yield f"{text(binding.value, 'roleRef', 'kind')} {text(binding.value, 'roleRef', 'name')}"
