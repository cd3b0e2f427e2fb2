"""Helm against the engine's model, with the real post-renderer, and pods that note what they were given.

A client-side Helm patches a custom resource with what differs from the manifest that it starts from, and never
looks at the live one. An upgrade starts from the last deploy that passed, and a rollback from the last of all.
"""

import json
from dataclasses import dataclass, field

import jobledger
from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.cluster.readiness import Reference
from jobledger.core.manifest.tree import Tree, mapping
from tests.engine.model import STEM, Model, _merged

SETTINGS = Reference("ConfigMap", "settings")
WEB = Reference("Service", "web")


def chart(code: str | None, config: str | Tree = "1", **options: str) -> list[Tree]:
    """With no `code` it lacks the Job and its ConfigMap. Keywords are the Job's options."""
    web = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": WEB.name}}
    data = config if isinstance(config, dict) else {"config": config}
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": SETTINGS.name}, "data": data}
    main = {"name": "main", "image": "app", "command": [code], "envFrom": [{"configMapRef": {"name": SETTINGS.name}}]}
    annotations = {keys.PREFIX + name.replace("_", "-"): value for name, value in options.items()}
    spec = {"template": {"spec": {"restartPolicy": "Never", "containers": [main]}}}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": STEM, "annotations": annotations},
        "spec": spec,
    }
    stream = json.dumps({"apiVersion": "v1", "kind": "List", "items": [settings, web, job] if code else [web]})
    items = json.loads(jobledger.render(stream, managed=True))["items"]
    return sorted(items, key=lambda each: ("ConfigMap", "Service", "Job", "ManagedJob").index(each["kind"]))


@dataclass
class HelmModel(Model):
    server_side: bool = False
    deployed: list[Tree] = field(default_factory=list)
    last: list[Tree] = field(default_factory=list)
    given: list[str] = field(default_factory=list)
    """The code and the config of each pod that started."""
    is_up: bool = True
    """Whether the operator acts after each of Helm's writes."""

    def upgrade(self, target: list[Tree], *, start: list[Tree] | None = None, release: str = "shop") -> None:
        start, self.last = (self.deployed or self.last) if start is None else start, target
        before = {_identity(each): each for each in start}
        for each in target:
            self.write(each, before.get(_identity(each), each), release)
        for each in start:
            if _identity(each) not in map(_identity, target):
                self._put(each, None)
        self.rest()

    def rollback(self, target: list[Tree]) -> None:
        self.upgrade(target, start=self.last)

    def uninstall(self) -> None:
        self.rollback([])
        self.deployed = []

    def write(self, target: Tree, before: Tree, release: str = "shop") -> None:
        target = _merged(target, {"metadata": {"annotations": {keys.HELM_RELEASE: release}}})
        if (live := self._live(target)) is None:
            live = self._created(_merged(target, {"metadata": {"generation": 1}}))
        else:
            origin = {field: live[field] for field in ("spec", "data") if field in live and self.server_side}
            is_blind = target["kind"] == "ManagedJob" and not self.server_side
            patch = _difference(before | origin, target) if is_blind else _merged_three_ways(before | origin, target)
            patched = _merged(live, patch)
            if patched == live:
                return
            generation = live["metadata"]["generation"] + (patched.get("spec") != live.get("spec"))
            live = self._written(_merged(patched, {"metadata": {"generation": generation}}))
        fields = {"f:spec": {}, "f:metadata": {"f:annotations": {f"f:{keys.RENDERED}": {}}}}
        write = {"manager": "helm", "operation": "Apply" if self.server_side else "Update", "time": self._stamp}
        self._put(target, _merged(live, {"metadata": {"managedFields": [write | {"fieldsV1": fields}]}}))
        self.rest(0)

    def rest(self, seconds: float = 6) -> None:
        self.wait(seconds)
        if self.is_up:
            self.settle()

    def outcome(self) -> str:
        """What a Helm that waits would report of its last deploy. One that passes is the next one's start."""
        waited = [self.jobs.get(each["metadata"]["name"]) for each in self.last if each["kind"] == "Job"]
        if None in waited:
            return "not found"
        verdicts = [Job.parse(each).verdict for each in waited]
        if all(verdict and verdict.succeeded for verdict in verdicts):
            self.deployed = self.last
            return "passes"
        return "fails" if any(verdicts) else "waits"

    def seen_by_a_new_pod(self, job_name: str) -> str:
        main = self.jobs[job_name]["spec"]["template"]["spec"]["containers"][0]
        source = main["envFrom"][0]["configMapRef"]["name"]
        config_map = self.snapshots.get(source) or self.others.get(Reference("ConfigMap", source))
        return main["command"][0] + ",".join(mapping(config_map, "data").values())

    @property
    def stand_ins(self) -> list[str]:
        return [job.hash for job in map(Job.parse, self.jobs.values()) if job.is_stand_in]

    def _start(self, job: Job) -> None:
        super()._start(job)
        self.given.append(self.seen_by_a_new_pod(job.meta.name))

    def _live(self, tree: Tree) -> Tree | None:
        kind, name = _identity(tree)
        return {"Job": self.jobs.get(name), "ManagedJob": self.resource}.get(kind, self.others.get((kind, name)))

    def _put(self, tree: Tree, live: Tree | None) -> None:
        kind, name = _identity(tree)
        place, key = (self.jobs, name) if kind == "Job" else (self.others, Reference(kind, name))
        if kind == "ManagedJob":
            self.resource = live
        elif live:
            place[key] = live
        else:
            place.pop(key, None)


def _identity(tree: Tree) -> tuple[str, str]:
    return tree["kind"], tree["metadata"]["name"]


def _difference(old, new, *, keep_equal=False):
    """The merge patch that turns one into the other."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = (key for key in new if keep_equal or old.get(key) != new[key])
    removed = dict.fromkeys(old.keys() - new.keys())
    return removed | {key: _difference(old.get(key), new[key], keep_equal=keep_equal) for key in changed}


def _merged_three_ways(old: Tree, new: Tree) -> Tree:
    return _difference(old, new, keep_equal=True)
