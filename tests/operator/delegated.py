"""A delegated namespace in memory, and what Helm does in it."""

from jobledger.core import keys
from jobledger.core.cluster.objects import Job
from jobledger.core.manifest import patch
from jobledger.core.policy import admission
from jobledger.kube.kinds import BY_NAME, CONFIG_MAP, EVENT, JOB, JOB_POLICY, SERVICE, SERVICE_ACCOUNT
from tests.engine.model import STEM, _merged
from tests.operator.cluster import Cluster

PRE = "pre-install,pre-upgrade,pre-rollback"
POST = "post-install,post-upgrade,post-rollback"


def plain(version="a", name=STEM, *, annotations=None, labels=None, spec=None, **pod):
    main = {"name": "main", "image": f"localhost/app:{version}"}
    metadata = {"name": name, "annotations": annotations or {}, "labels": labels or {}}
    template = {"spec": {"restartPolicy": "Never", "containers": [main], **pod}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {"template": template} | (spec or {}),
    }


def hook(version="a", name=STEM, *, events=PRE, annotations=None, **more):
    return plain(version, name, annotations={keys.HELM_HOOK: events} | (annotations or {}), **more)


def reading(config_map):
    return [{"name": "settings", "configMap": {"name": config_map}}]


class Delegated(Cluster):
    def ask(self, job):
        """Replace any Job of that name, a second later, through admission."""
        self.wait(1)
        self.remove(JOB, job["metadata"]["name"])
        stem = admission.stem_of(job, self.all(JOB_POLICY))
        self.create(JOB, patch.apply(job, admission.delegation(job, stem)))

    def deploy(self, job, code=0):
        """Whether it ran."""
        before = len(self.ran)
        self.ask(job)
        self.settle()
        if self.answer(job["metadata"]["name"]) is None and not self.live_pods:
            self.settle(3)
        if self.live_pods:
            self.end(code)
        assert self.answer(job["metadata"]["name"]) is (code == 0)
        return len(self.ran) > before

    def end(self, code=0):
        self.finish(code)
        self.settle()

    def remove(self, kind, name):
        if (kind, name) in self.objects:
            self.delete(kind, name)

    def rule(self, **rule):
        self.put(JOB_POLICY, {"metadata": {"name": "jobs"}, "spec": {"rules": [rule]}})

    def configure(self, name="settings", **data):
        self.put(CONFIG_MAP, {"metadata": {"name": name}, "data": data})

    def renew_account(self, name="default"):
        self.remove(SERVICE_ACCOUNT, name)
        self.create(SERVICE_ACCOUNT, {"metadata": {"name": name}})

    def install(self, release="shop", kind=SERVICE.kind, **metadata):
        owned = {"name": f"{release}-web", "annotations": {keys.HELM_RELEASE: release}}
        self.create(BY_NAME[kind], {"metadata": _merged(owned, metadata)})
        self.settle(1)

    def uninstall(self, release="shop"):
        self.delete(SERVICE, f"{release}-web")

    def request(self, name=STEM):
        return Job.parse(self.get(JOB, name))

    def answer(self, name=STEM):
        """Whether it has succeeded. None while it waits."""
        verdict = self.request(name).verdict
        return verdict and verdict.succeeded

    def told(self, name=STEM):
        """The reasons of its Events."""
        uid = self.request(name).meta.uid
        return [event["reason"] for event in self.all(EVENT) if event["involvedObject"]["uid"] == uid]

    @property
    def copies(self):
        return [job for job in self.all(JOB) if keys.COPY_OF in job["metadata"]["annotations"]]
