"""`--managed`: making each ManagedJob and, last of all, noting what was rendered and adding its stand-in."""

from collections.abc import Iterator
from functools import cache

from jobledger.core import keys
from jobledger.core.identity import rendering
from jobledger.core.identity.rendering import RELEASE_KINDS, HashedInput, Rendering
from jobledger.core.manifest.deployers import Target, is_hook
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.patch import merge
from jobledger.core.manifest.tree import mapping, text
from jobledger.core.policy.conversion import instruct, into_managed_job, stand_in_for
from jobledger.core.policy.options import is_endless
from jobledger_postrender.model.job import Job
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.stream.document import Document
from jobledger_postrender.stream.sources import Input
from jobledger_postrender.stream.split import Stream
from jobledger_postrender.transforms.identity import Identity

# The operator reads each at every change.
_NAMED_OF_EACH_KIND = 2
_LONGEST_WORTH_PARSING = 8 * 1024


def manage(job: Job, identity: Identity) -> None:
    manifest, follows = job.manifest, identity.container_follows_run
    if not job.is_resource:
        manifest.apply("make a ManagedJob", into_managed_job(manifest.value, job.stem))
    instructions = instruct(manifest.value, job.options, identity.hash, identity.container, follows_run=follows)
    manifest.apply("instruct the operator", instructions)


def attest(stream: Stream, identities: dict[Job, Identity], target: Target) -> None:
    release = _release_objects(stream)
    hashed = cache(lambda found: HashedInput.of(found.source.value, found.keys))
    beside = cache(lambda namespace: tuple(_beside(namespace, release)))
    for job, identity in identities.items():
        manifest, has_end = job.manifest, not is_endless(job.policies)
        # A deployer deletes and creates a hook in order to run it again.
        others = () if is_hook(manifest.annotations, target) else beside(manifest.namespace)
        note = Rendering(
            hash=identity.hash,
            template=rendering.template_digest(mapping(manifest.value, "spec", "jobTemplate", "spec")),
            stand_in=identity.name if has_end else "",
            inputs=tuple(filter(None, map(hashed, _config_maps(identity)))),
            release_objects=others,
        )
        manifest.apply("note what was rendered", merge(manifest.value, ANNOTATIONS, {keys.RENDERED: note.packed()}))
        if has_end:
            manifest.companions.append(stand_in_for(manifest.value, identity.name, job.stem, identity.hash))


def _config_maps(identity: Identity) -> list[Input]:
    """Each once, with all that the pod sees of it."""
    seen: dict[Manifest, frozenset[str]] = {}
    for source, picked in identity.inputs:
        if source.kind == "ConfigMap":
            earlier = seen.get(source, picked)
            seen[source] = earlier | picked if earlier and picked else frozenset()
    return [Input(*each) for each in seen.items()]


def _release_objects(stream: Stream) -> list[Manifest]:
    """Those that an uninstall would delete, by name, so that their order in the stream does not count."""

    def is_wanted(document: Document) -> bool:
        is_cheap = bool(document.parsed) or document.end - document.start <= _LONGEST_WORTH_PARSING
        return document.kind in RELEASE_KINDS and (is_cheap or document.kind != "ConfigMap")

    found = (each for each in stream.objects(is_wanted) if any(each.is_a(g, *RELEASE_KINDS) for g in ("apps", "")))
    named = (each for each in found if text(each.value, "metadata", "name") and not _outlives_its_release(each))
    return sorted(named, key=lambda each: each.name)


def _outlives_its_release(found: Manifest) -> bool:
    notes = found.annotations
    return (
        is_hook(notes, "argocd")
        or keys.HELM_RESOURCE_POLICY in notes
        or keys.FLUX_PRUNE in notes
        or "=false" in text(notes, keys.ARGO_SYNC_OPTIONS)
    )


def _beside(namespace: str, release: list[Manifest]) -> Iterator[str]:
    near = [each for each in release if each.is_near(namespace)]
    for kind in RELEASE_KINDS:
        yield from [f"{kind}/{each.name}" for each in near if each.kind == kind][:_NAMED_OF_EACH_KIND]
