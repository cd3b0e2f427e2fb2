"""The engine's model of a cluster, for an AnsibleJob: with a record, and a runner whose steps a test takes."""

from dataclasses import dataclass, field, replace
from typing import Any

from jobledger.core import keys
from jobledger.core.ansible import runner
from jobledger.core.ansible.progress import AnsibleJobResult, AwxJob, Progress
from jobledger.core.ansible.record import PodRecord
from jobledger.core.engine import actions as engine
from jobledger.core.engine.actions import Action
from jobledger.core.engine.observed import Refusal
from jobledger.core.manifest.tree import Tree, mapping, sequence, text
from jobledger.core.models import updated
from tests.engine.model import STEM, Model, View, _merged
from tests.engine.test_decide import play as play_on


@dataclass
class AnsibleModel(Model):
    record: Tree | None = None
    is_provided: bool = False
    awx: list[str] = field(default_factory=list)
    """What runners did there: `launch`, or the id that they attached to."""

    def apply(self, version: str, **spec: Any) -> None:
        resource = self.resource or self._created({"kind": "AnsibleJob", "metadata": {"name": STEM, "generation": 0}})
        resource["spec"] = {"connection_secret": "awx", "job_template_name": version, **spec}
        resource["metadata"]["generation"] += 1
        self.resource = self._written(resource)

    def label(self, number: str) -> None:
        self.resource = self._written(_merged(self.resource, {"metadata": {"labels": {keys.TOWER_JOB_ID: number}}}))

    def run_controllers(self) -> None:
        owner = text(self.record, "metadata", "ownerReferences", 0, "uid")
        if owner and owner != text(self.config_map, "metadata", "uid"):
            self.record = None
        super().run_controllers()

    def view(self) -> View:
        view = super().view()
        known = {
            "record": PodRecord.parse(self.record),
            "is_provided": self.is_provided and bool(self.record),
            "image": "localhost/ours",
        }
        return replace(view, observed=replace(view.observed, **known))

    def take(self, action: Action, view: View) -> Refusal | None:
        match action:
            case engine.CreateRecord(body):
                self.record, self.is_provided = self._created(body), False
            case engine.PatchRecord(_, patch):
                self.record = _merged(self.record, patch)
            case engine.DeleteRecord():
                self.record = None
            case engine.Provide():
                self.is_provided = True
            case _:
                return super().take(action, view)
        return None

    # What the runner does.

    def post(self) -> None:
        """Launch or attach, unless the record says that this run has done so."""
        if not self._progress:
            self.awx.append(attach := self._variable(runner.ATTACH_VARIABLE) or "launch")
            number = 100 + len(self.awx) if attach == "launch" else int(attach)
            self._report("running", job=AwxJob(id=number, type="job"))

    def finish(self, code: int = 0) -> None:
        self.post()
        self._report("failed" if code else "successful", reason="AwxJobFailed" if code else "Completed")
        super().finish(code)

    def refuse(self) -> None:
        self._report("error", reason="LaunchFailed")
        super().finish(runner.UNSUCCESSFUL)

    def crash(self) -> None:
        """For the last time that its Job allows."""
        super().finish(137)

    @property
    def is_asked_to_cancel(self) -> bool:
        return PodRecord.parse(self.record).cancels(self._variable(runner.RUN_VARIABLE))

    @property
    def _progress(self) -> Progress | None:
        return PodRecord.parse(self.record).progress(self._variable(runner.RUN_VARIABLE))

    def _variable(self, name: str) -> str:
        job = self.jobs[self.live_pods[0].job_name]
        variables = sequence(mapping(job, "spec", "template", "spec", "containers", 0), "env")
        return next(each["value"] for each in variables if each["name"] == name)

    def _report(self, status: str, **fields: Any) -> None:
        progress = self._progress or Progress(run=self._variable(runner.RUN_VARIABLE), began=self.now)
        progress = progress.model_copy(update=fields | {"message": f"it is {status}"})
        url = f"https://awx/{progress.job.id}" if progress.job else ""
        result = AnsibleJobResult(status=status, url=url, failed=status in ("failed", "error"))
        patch = PodRecord.parse(self.record).with_progress(updated(progress, result=result))
        self.record = _merged(self.record, patch)


def play(story: str, **spec: Any) -> AnsibleModel:
    """The engine's stories, with more words. `#7` labels the resource, and a new one bears that from its start."""
    model = AnsibleModel()
    events = {
        "post": model.post,
        "refuse": model.refuse,
        "crash": model.crash,
        "delete-record": lambda: setattr(model, "record", None),
        "orphan-record": lambda: model.record["metadata"].pop("ownerReferences"),
        "expire": lambda: (model.jobs.clear(), model.pods.clear()),
    }
    for word in story.split():
        version, _, number = word.partition("#")
        if number:
            if version:
                model.apply(version, **spec)
            model.label(number)
        elif word in events:
            events[word]()
        else:
            play_on(word, model, **spec)
        model.settle()
    return model
