"""The render itself: the rules, in their order. Nothing is written until all have succeeded."""

from functools import cache

from jobledger.core import containers, keys, template
from jobledger.core.tree import Path, Tree
from jobledger_postrender import recording, stamp
from jobledger_postrender.identity import Identity, identify
from jobledger_postrender.inputs import Inputs
from jobledger_postrender.job import Job
from jobledger_postrender.manifest import Manifest
from jobledger_postrender.options import Options
from jobledger_postrender.references.links import find_links, follow
from jobledger_postrender.rules import apply_patches
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.document import Document
from jobledger_postrender.stream.split import Stream


def render(data: bytes, settings: Settings) -> Stream:
    stream = Stream(data)

    @cache
    def prepare(manifest: Manifest) -> Options:
        """Apply the user's own patches, which come first and may set options."""
        rules = settings.rules_for(manifest)
        apply_patches(manifest, rules)
        return settings.options_for(manifest, rules)

    def concerns_us(document: Document) -> bool:
        kind = document.kind or ""
        if kind in ("Job", "CronJob") or any(rule.matches_kind(kind) for rule in settings.rules):
            return True
        return kind != "CustomResourceDefinition" and document.mentions([keys.PREFIX])

    options = {manifest: prepare(manifest) for manifest in stream.objects(concerns_us)}
    jobs = [
        Job(manifest, chosen, settings.target)
        for manifest, chosen in options.items()
        if manifest.is_a("batch", "Job", "CronJob") and not chosen.skip
    ]
    _check_stems(jobs)

    policies = [found.value for found in stream.objects(_is_policy) if found.kind.endswith("NetworkPolicy")]
    for job in jobs:
        _tidy_template(job, policies)

    inputs = Inputs(stream)
    links = find_links(stream, jobs, inputs, prepare)
    identities = identify(jobs, links, inputs)
    for manifest, found in links.items():
        manifest.apply("follow references", follow(manifest.value, found, lambda job: identities[job].name))
    for job in jobs:
        _give_identity(job, identities[job], settings)

    if recorded := [job for job in jobs if job.is_hook and job.options.record]:
        recording.record(stream, recorded, settings)
    return stream


def _is_policy(document: Document) -> bool:
    return (document.kind or "").endswith("NetworkPolicy")


def _check_stems(jobs: list[Job]) -> None:
    seen: dict[tuple[str, str], Job] = {}
    for job in jobs:
        if job.is_plain and (first := seen.setdefault((job.manifest.namespace, job.stem), job)) is not job:
            problem = f"gives the stem {job.stem}, as does {first.manifest}; rename one, or set {keys.STEM}"
            raise job.manifest.error(("metadata", "name"), problem)


def _tidy_template(job: Job, policies: list[Tree]) -> None:
    edit, under = job.manifest.apply, job.spec_path
    edit("drop Helm's file name", template.drop_helm_filename(job.spec), under)
    if not job.is_frozen:
        edit("drop the chart's version", template.drop_chart_version(job.spec, policies), under)
        edit("make sidecars", template.make_sidecars(job.spec, job.options.sidecars), under)
        edit("keep last words", containers.keep_last_words(job.spec, [job.main_container]), under)


def _give_identity(job: Job, identity: Identity, settings: Settings) -> None:
    edit = job.manifest.apply
    edit("name the Job", stamp.rename(job, identity.name))
    edit(
        "name the container",
        containers.rename(job.spec, job.main_container, identity.container),
        job.spec_path,
    )
    edit("drop the TTL", stamp.drop_ttl(job))
    # A CronJob's stamp is repeated on its template, so that its runs bear it.
    owners: list[Path] = [(), job.spec_path[:-1]] if job.is_cron else [()]
    for owner in owners:
        edit("stamp", stamp.annotate(job, owner, identity.hash))
        edit("stamp", stamp.label(job, owner, settings))
    edit("stamp", stamp.remember_name(job))
