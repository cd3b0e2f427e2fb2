"""`after`: on a managed Job it becomes `spec.after`, and on a workload a gate.

It runs on the rendered stream, where every ManagedJob has its hash and every Job its name.
"""

from collections.abc import Iterator
from typing import NamedTuple

from jobledger.core import keys, names, sidecar
from jobledger.core.patch import merge
from jobledger.core.tree import Tree, dig, mapping, sequence, text
from jobledger_postrender import injection
from jobledger_postrender.cycles import components
from jobledger_postrender.errors import suggestion
from jobledger_postrender.job import is_endless
from jobledger_postrender.manifest import Directory, Manifest
from jobledger_postrender.options import AWAITED_KINDS, Options
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.split import Stream

_POD = ("spec", "template", "spec")
# A gate's access belongs wherever the deployer puts the workload.
_PLACEMENT = (keys.ARGO_SYNC_WAVE, keys.HELM_FILENAME)


class _Awaited(NamedTuple):
    kind: str
    name: str
    found: Manifest | None


def order(stream: Stream, waiting: dict[Manifest, Options], settings: Settings) -> None:
    objects = [each for each in stream.objects(lambda d: d.kind in AWAITED_KINDS) if each.kind in AWAITED_KINDS]
    objects = [each for each in objects if text(each.value, "spec", "managedBy") != keys.OPERATOR]
    known = Directory((each.namespace, name, each) for each in objects for name in _names_of(each))
    needs = {manifest: list(_awaited(manifest, own, known)) for manifest, own in waiting.items()}
    _check_no_cycle(needs)
    access = injection.Access(stream)
    for manifest, awaited in needs.items():
        if manifest.kind == "ManagedJob":
            manifest.apply("after", merge(manifest.value, ("spec",), {"after": list(map(_entry, awaited))}))
        else:
            _gate(manifest, awaited, access, settings)


def _names_of(manifest: Manifest) -> set[str]:
    """A Job answers to the name that the chart gave it, too."""
    stamps = (text(manifest.annotations, key) for key in (keys.STEM, keys.ORIGINAL_NAME))
    return {manifest.name, *filter(None, stamps)}


def _awaited(manifest: Manifest, options: Options, known: Directory[Manifest]) -> Iterator[_Awaited]:
    written = [(text(each, "kind"), text(each, "name")) for each in sequence(manifest.value, "spec", "after")]
    seen = set()
    for kind, name in (*written, *options.after):
        candidates = [each for each in known.find(manifest.namespace, name) if each is not manifest or kind]
        # A Job that was made a ManagedJob is still a Job to the chart's author.
        kinds = ("ManagedJob", "Job") if kind == "Job" else (kind,) if kind else AWAITED_KINDS
        found = next((each for wanted in kinds for each in candidates if each.kind == wanted), None)
        if found is None and not kind:
            remedy = suggestion(name, known.names) if known.names else "check the name"
            raise manifest.error(
                ("option after",), f"names {name}, which is not in the stream (else write KIND/{name}); {remedy}"
            )
        if found and (keys.HELM_HOOK in found.annotations or keys.ARGO_HOOK in found.annotations):
            problem = f"names the hook {name}, which may be gone or yet to come; give that {keys.PREFIX}unhook: 'true'"
            raise manifest.error(("option after",), problem)
        awaited = _Awaited(found.kind, found.name, found) if found else _Awaited(kind, name, None)
        if awaited not in seen:
            seen.add(awaited)
            yield awaited


def _entry(awaited: _Awaited) -> Tree:
    version = text(awaited.found.value, "spec", "hash") if awaited.found and awaited.kind == "ManagedJob" else ""
    return {"kind": awaited.kind, "name": awaited.name} | ({"hash": version} if version else {})


def _check_no_cycle(needs: dict[Manifest, list[_Awaited]]) -> None:
    graph = {
        manifest: [each.found for each in awaited if each.found in needs and each.found]
        for manifest, awaited in needs.items()
    }
    for group in components(graph):
        if len(group) > 1 or group[0] in graph[group[0]]:
            cycle = ", ".join(f"{each.kind} {each.name}" for each in group[:10])
            raise group[0].error(
                ("option after",), f"makes a cycle, so none of these would start: {cycle}; drop one wait"
            )


def _gate(workload: Manifest, awaited: list[_Awaited], access: injection.Access, settings: Settings) -> None:
    versions = {}
    for each in awaited:
        if each.found is None or each.kind != "ManagedJob" or not dig(each.found.value, "spec", "hash"):
            problem = f"names {each.kind} {each.name}, but a gate waits only for a managed Job of this stream"
            raise workload.error(("option after",), f"{problem}; pass --managed")
        if is_endless(mapping(each.found.value, "spec")):
            raise workload.error(("option after",), f"names {each.name}, which never ends; wait for a Job that does")
        versions[each.name] = text(each.found.value, "spec", "hash")
    if not settings.image:
        raise workload.error(("option after",), "needs the gate's image; pass --image IMAGE")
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
    injection.inject(workload, "gate", _POD, container, name)
    if not access.is_granted(workload.namespace, name):
        annotations = {key: workload.annotations[key] for key in _PLACEMENT if key in workload.annotations}
        rule = injection.on_ledgers([names.ledger_name(stem) for stem in versions], "get", "watch")
        account = injection.account(mapping(workload.value, *_POD))
        workload.companions += injection.grant(name, workload.namespace, annotations, [account], [rule])
