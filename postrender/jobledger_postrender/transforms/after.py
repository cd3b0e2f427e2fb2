"""`after`: on a managed Job it becomes `spec.after`, and on a workload a gate.

It runs on the rendered stream, where every ManagedJob has its hash and every Job its name.
"""

from jobledger.core import keys
from jobledger.core.errors import suggestion
from jobledger.core.identity import names
from jobledger.core.manifest import sidecar
from jobledger.core.manifest.access import account, grant, on_config_maps
from jobledger.core.manifest.deployers import Target, is_hook, rank
from jobledger.core.manifest.patch import merge
from jobledger.core.manifest.tree import Tree, dig, mapping, text
from jobledger.core.policy.options import AWAITED_KINDS, Options, is_endless
from jobledger_postrender.cycles import components
from jobledger_postrender.model.manifest import Directory, Manifest, by_kind
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.split import Stream
from jobledger_postrender.transforms import injection

_POD = ("spec", "template", "spec")
# A gate's access belongs wherever the deployer puts the workload.
_PLACEMENT = (keys.ARGO_SYNC_WAVE, keys.HELM_FILENAME)

_Awaited = dict[tuple[str, str], tuple[Manifest | None, Tree]]
"""By kind and name: the object, if the stream has it, and its entry of `spec.after`."""


def order(stream: Stream, waiting: dict[Manifest, Options], settings: Settings) -> None:
    objects = stream.objects(lambda document: document.kind in AWAITED_KINDS)
    known = by_kind(filter(_is_awaitable, objects), stems=True)
    needs = {manifest: _awaited(manifest, own, known, settings.target) for manifest, own in waiting.items()}
    _check_no_cycle(needs)
    access = injection.Access(stream)
    for manifest, awaited in needs.items():
        if manifest.kind == "ManagedJob":
            manifest.apply(
                "after", merge(manifest.value, ("spec",), {"after": [entry for _, entry in awaited.values()]})
            )
        else:
            _gate(manifest, awaited, access, settings)


def _is_awaitable(found: Manifest) -> bool:
    """Other APIs have kinds of the same names. A stand-in's stem means its ManagedJob."""
    is_known = found.holds_a_job or any(found.is_a(group, *AWAITED_KINDS) for group in ("apps", "", keys.GROUP))
    return is_known and text(found.value, "spec", "managedBy") != keys.OPERATOR


def _awaited(manifest: Manifest, options: Options, known: Directory[Manifest], target: Target) -> _Awaited:
    awaited: _Awaited = {}
    for entry in (*_written(manifest), *({"kind": kind, "name": name} for kind, name in options.after)):
        if found := _find(manifest, entry["kind"], entry["name"], known):
            _check_can_be_awaited(manifest, found, target)
            version = text(found.value, "spec", "hash") if found.kind == "ManagedJob" else ""
            pin = {"hash": version} if version and not entry.get("hash") else {}
            entry = entry | {"kind": found.kind, "name": found.name} | pin
        awaited.setdefault((entry["kind"], entry["name"]), (found, entry))
    return awaited


def _written(manifest: Manifest) -> list[Tree]:
    """What a hand-written ManagedJob says itself."""
    entries = (dig(manifest.value, "spec", "after") or []) if manifest.kind == "ManagedJob" else []
    if not isinstance(entries, list) or not all(text(each, "kind") and text(each, "name") for each in entries):
        raise manifest.error(("spec", "after"), "is not a list of kinds and names; write [{kind: Job, name: NAME}]")
    return entries


def _find(manifest: Manifest, kind: str, name: str, known: Directory[Manifest]) -> Manifest | None:
    # A Job that was made a ManagedJob is still a Job to the chart's author.
    for wanted in ("ManagedJob", "Job") if kind == "Job" else (kind,) if kind else AWAITED_KINDS:
        for each in known.find(manifest.namespace, f"{wanted} {name}"):
            if kind or each is not manifest:
                return each
    if kind:
        return None
    others = {each.partition(" ")[2] for each in known.names} - {name}
    remedy = suggestion(name, sorted(others)) if others else "check the name"
    problem = f"names {name}, which is not in the stream (else write KIND/{name})"
    raise manifest.option_error("after", f"{problem}; {remedy}")


def _check_can_be_awaited(manifest: Manifest, found: Manifest, target: Target) -> None:
    if is_hook(found.annotations, target):
        problem = f"names the hook {found.name}, which may be gone or yet to come"
        raise manifest.option_error("after", f"{problem}; give that {keys.PREFIX}unhook: 'true'")
    if target == "argocd" and rank(found.annotations, is_argo=True) > rank(manifest.annotations, is_argo=True):
        problem = f"names {found.name}, whose later sync wave would never come"
        raise manifest.option_error("after", f"{problem}; change a wave, or make an unhooked Job a Sync hook")
    if not text(found.value, "metadata", "name"):
        problem = f"names {found.name}, whose name only the deployer will know"
        raise manifest.option_error("after", f"{problem}; give that {keys.PREFIX}naming: hash")


def _check_no_cycle(needs: dict[Manifest, _Awaited]) -> None:
    graph = {each: [found for found, _ in own.values() if found and found in needs] for each, own in needs.items()}
    for group in components(graph):
        if len(group) > 1 or group[0] in graph[group[0]]:
            cycle = ", ".join(f"{each.kind} {each.name}" for each in group[:10])
            raise group[0].option_error("after", f"makes a cycle, so none of these would start: {cycle}; drop one wait")


def _gate(workload: Manifest, awaited: _Awaited, access: injection.Access, settings: Settings) -> None:
    versions = {}
    for (kind, stem), (found, _) in awaited.items():
        if found is None or kind != "ManagedJob" or not dig(found.value, "spec", "hash"):
            problem = f"names {kind} {stem}, but a gate waits only for a managed Job of this stream"
            raise workload.option_error("after", f"{problem}; pass --managed")
        if is_endless(mapping(found.value, "spec")):
            raise workload.option_error("after", f"names {stem}, which never ends; wait for a Job that does")
        versions[stem] = text(found.value, "spec", "hash")
    if is_hook(workload.annotations, settings.target):
        raise workload.option_error("after", "cannot hold a hook, which may come before the Job; remove it")
    if not settings.image:
        raise workload.option_error("after", "needs the gate's image; pass --image IMAGE")
    if not mapping(workload.value, *_POD):
        raise workload.error(_POD, "is missing; give it a pod template")
    access.check_default(workload, _POD, "the gate", "drop the option after")
    name = names.shorten(f"{sidecar.GATE}.{workload.kind.lower()}.{workload.name}", names.OBJECT_NAME_LIMIT)
    container = {
        "name": sidecar.GATE,
        "image": settings.image,
        "command": ["jobledger-gate", *(f"{stem}={version}" for stem, version in versions.items())],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    if not account(pod := mapping(workload.value, *_POD)):
        # The API server copies each spelling to the other. One that the deployer did not set would stay when the
        # gate goes, and keep the pods on an account that is deleted.
        workload.apply("gate", merge(pod, (), {"serviceAccountName": name, "serviceAccount": name}), _POD)
    injection.inject(workload, "gate", _POD, container, name)
    if (workload.namespace, name) not in access.bindings:
        annotations = {key: workload.annotations[key] for key in _PLACEMENT if key in workload.annotations}
        rule = on_config_maps([names.ledger_name(stem) for stem in versions], "get", "list", "watch")
        accounts = [account(mapping(workload.value, *_POD))]
        workload.companions += grant(name, workload.namespace, annotations, accounts, [rule])
