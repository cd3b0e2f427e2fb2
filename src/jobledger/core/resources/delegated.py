"""A delegated Job, which the engine takes for a resource that asks for one run."""

import marshal
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import Field, ValidationError

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.cluster.releases import Release, labelled_release, releases_of
from jobledger.core.identity.delegated import own_spec
from jobledger.core.identity.rendering import HashedInput, Rendering
from jobledger.core.manifest import patch
from jobledger.core.manifest.deployers import hook_events
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.pod_template import make_sidecars
from jobledger.core.manifest.tree import Tree, mapping
from jobledger.core.models import StoredModel
from jobledger.core.policy.conversion import for_the_run
from jobledger.core.policy.options import Options
from jobledger.core.resources.resource import Resource
from jobledger.core.resources.spec import JobTemplate, Spec
from jobledger.core.resources.status import Status


class Pin(StoredModel):
    """What a delegated Job asks for. It is stored on the Job, since ConfigMaps and policies change while it waits."""

    uid: str
    """The Job's. A pin that came along with an exported manifest is not its own."""
    hash: str = ""
    inputs: tuple[HashedInput, ...] = ()
    options: Tree = Field(default_factory=dict)
    account: str = ""
    """The UID of its ServiceAccount."""
    problem: str = ""
    """Why it cannot be run."""

    def packed(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)


@dataclass(frozen=True)
class DelegatedJob:
    job: Job

    @property
    def uid(self) -> str:
        return self.job.meta.uid

    @cached_property
    def manifest(self) -> Tree:
        tree: Tree = marshal.loads(self.job.manifest)
        return tree

    @cached_property
    def own_spec(self) -> Tree:
        return own_spec(self.manifest, self.job.stem)

    @cached_property
    def pin(self) -> Pin | None:
        try:
            pin = Pin.model_validate_json(self.job.meta.annotations.get(keys.PINNED, ""))
        except ValidationError:
            return None
        return pin if pin.uid == self.uid else None

    @property
    def options(self) -> Options:
        return Options(self.pin.options if self.pin else {})

    @property
    def owner(self) -> Release | None:
        """Its release, if anything names that."""
        pod = mapping(self.manifest, "spec", "template")
        said = self.options.part_of or labelled_release(self.manifest) or labelled_release(pod)
        return next(iter(releases_of(self.manifest)), Release("helm", said) if said else None)

    @property
    def release(self) -> str:
        return self.owner.name if self.owner else ""

    @property
    def has_a_release(self) -> bool:
        """A Job from `kubectl` has none, and so is never reinstalled."""
        return bool(self.job.is_hook or self.options.part_of or releases_of(self.manifest))

    @property
    def may_precede_its_release(self) -> bool:
        annotations = mapping(self.manifest, *ANNOTATIONS)
        return "pre-install" in hook_events(annotations, keys.HELM_HOOK) or keys.ARGO_HOOK in annotations

    @cached_property
    def resource(self) -> Resource | None:
        """None until it is pinned, or if it cannot be run."""
        if (pin := self.pin) is None or pin.problem:
            return None
        try:
            spec = self._spec(pin)
        except (ValidationError, TypeError):  # Someone has edited the pin.
            return None
        rendering = Rendering(pin.hash, template="", stand_in="", inputs=pin.inputs, release_objects=())
        meta = replace(self.job.meta, annotations={keys.STEM: self.job.stem})
        return Resource(
            kind="Job",
            meta=meta,
            generation=0,
            spec=spec,
            hash=pin.hash,
            status=Status(),
            needs_approval=bool(self.options.approval),
            rendering=rendering,
        )

    def _spec(self, pin: Pin) -> Spec:
        options, spec = self.options, self.own_spec
        spec = patch.apply(spec, [*patch.discard(spec, (), "suspend"), *make_sidecars(spec, options.sidecars)])
        labels, annotations = (for_the_run(mapping(self.manifest, "metadata", f)) for f in ("labels", "annotations"))
        annotations |= {keys.CONTAINER_NAME: "keep", keys.COPY_OF: f"{self.job.meta.name}/{self.uid}"}
        annotations |= {keys.MAIN_CONTAINER: options.main_container} if options.main_container else {}
        annotations |= {} if options.log_tail else {keys.LOG_TAIL: "false"}
        return Spec(
            hash=pin.hash,
            job_template=JobTemplate(metadata={"labels": labels, "annotations": annotations}, spec=spec),
            on_change="Replace" if options.on_change == "Replace" else "Queue",
            on_revert="Skip" if options.run == "once" else "Rerun",
            start_deadline=options.start_deadline,
            history_limit=0,
        )
