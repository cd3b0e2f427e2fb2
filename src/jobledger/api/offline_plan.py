"""A plan from two renders. It makes no request, and reads no kubeconfig."""

from jobledger.api.plan import DEPLOY_EVENTS, plannable, stem_of
from jobledger.core import keys
from jobledger.core.deploys import changes, offline, order, scripts
from jobledger.core.deploys.changes import Planned, job_spec
from jobledger.core.identity import differences
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.deployers import Target, is_hook
from jobledger.core.manifest.tree import mapping, text
from jobledger.core.resources import Resource
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.stream.sources import Input, Inputs
from jobledger_postrender.stream.split import Stream


class _Render:
    def __init__(self, manifests: bytes) -> None:
        stream = Stream(manifests)
        self.jobs, self.is_empty, self._inputs = plannable(stream), stream.is_empty(), Inputs(stream)

    def config_maps(self, reader: Manifest) -> list[Input]:
        used = self._inputs.of(mapping(job_spec(reader.value), *POD), reader.namespace)
        return [each for each in used if each.source.kind == "ConfigMap"]

    def side(self, job: Manifest) -> scripts.Side:
        read = {source.name: source.value for source, _ in self.config_maps(job)}
        return scripts.Side(job_spec(job.value), read)


class OfflinePlanner:
    def __init__(self, earlier: bytes, manifests: bytes, target: Target, namespace: str) -> None:
        """`namespace` is that of the manifests which state none, and may be empty."""
        self._old, self._new = _Render(earlier), _Render(manifests)
        self._target, self._namespace = target, namespace
        verb = "install" if self._old.is_empty else "upgrade"
        self._events = (f"pre-{verb}", f"post-{verb}") if target == "helm" else DEPLOY_EVENTS

    def plan(self) -> list[Planned]:
        return [self._planned(self._predecessor(each), each) for each in self._new.jobs]

    def _predecessor(self, new: Manifest) -> Manifest | None:
        """Hooks of different events may share a stem."""
        namesakes = (each for each in self._old.jobs if self._place(each) == self._place(new))
        return max(namesakes, key=lambda old: order.events_of(old.value) == order.events_of(new.value), default=None)

    def _place(self, manifest: Manifest) -> tuple[str, str]:
        return manifest.namespace or self._namespace, stem_of(manifest)

    def _planned(self, old: Manifest | None, new: Manifest) -> Planned:
        before, kind, version = old.value if old else None, new.kind, _version(new)
        causes = self._causes(old, new) if old else []
        is_changed = bool(causes)
        if kind != "Job":
            expected = offline.of_resource(before, new.value)
        elif is_hook(new.annotations, self._target):
            kind, expected = "Hook", offline.of_hook(before, new.value, self._events, is_changed=is_changed)
        else:
            was_a_hook = old and is_hook(old.annotations, self._target)
            expected = offline.of_plain_job(None if was_a_hook else before, new.value, is_changed=is_changed)
        diffs = scripts.diffs(self._old.side(old), self._new.side(new)) if old and causes else []
        delegated = None if new.kind == "Job" else False
        return Planned(*self._place(new), kind, new.name, version, expected, causes, delegated, diffs=diffs)

    def _causes(self, old: Manifest, new: Manifest) -> list[str]:
        """None unless it has changed. Where both have a hash, that decides."""
        versions = _version(old), _version(new)
        if versions[0] == versions[1] != "":
            return []
        if "AnsibleJob" in (old.kind, new.kind):
            found = list(changes.of_ansible_job(old.value, new.value)) if old.kind == new.kind else []
        else:
            found = list(map(str, differences.causes(job_spec(old.value), job_spec(new.value), old.name, new.name)))
            earlier = self._old.side(old).config_maps
            for source, picked in self._new.config_maps(new):
                found += changes.of_config_map(earlier.get(source.name), source.value, picked)
        return list(dict.fromkeys(found)) or [changes.UNEXPLAINED] * all(versions)


def is_rendered(manifests: bytes) -> bool:
    return any(keys.HASH in each.annotations for each in plannable(Stream(manifests)))


def _version(manifest: Manifest) -> str:
    return text(manifest.annotations, keys.HASH) if manifest.kind == "Job" else Resource.parse(manifest.value).hash
