"""The spec of an AnsibleJob, and the runner's Job that the engine takes it for."""

import json
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from jobledger.core import keys
from jobledger.core.ansible import runner
from jobledger.core.ansible.request import Request
from jobledger.core.fields import Name, rules
from jobledger.core.manifest import sidecar
from jobledger.core.manifest.tree import Tree
from jobledger.core.models import Model
from jobledger.core.policy.options import OnChange
from jobledger.core.resources.spec import RECURRENCE, JobTemplate, Policies, Spec

# The API server allows a pod 256 KiB of annotations.
_LONGEST_REQUEST = 240 * 1024


class CaBundle(Model):
    model_config = ConfigDict(
        alias_generator=None,
        json_schema_extra=rules(("has(self.config_map) != has(self.secret)", "give config_map or secret")),
    )

    config_map: Name | None = None
    """The ConfigMap that holds the certificates."""
    secret: Name | None = None
    """The Secret that holds them."""
    key: str = "ca.crt"
    """Their key in it."""


def _given(*fields: str) -> str:
    return " || ".join(f"(has(self.{field}) && self.{field} != '')" for field in fields)


class AnsibleSpec(Policies, Request):
    model_config = ConfigDict(
        alias_generator=lambda name: to_camel(name) if name in Policies.model_fields else name,
        json_schema_extra=rules(
            (_given("connection_secret", "tower_auth_secret"), "give connection_secret"),
            (_given("job_template_name", "workflow_template_name"), "give job_template_name or workflow_template_name"),
            *RECURRENCE,
        ),
    )

    on_change: OnChange = "Ignore"
    """What an edit does. Ignore launches nothing once a job has been launched. Queue lets the running job finish
    and then launches the newest version. Replace cancels the running job first."""
    connection_secret: str = ""
    """The Secret that holds AWX's address and a token, under the keys host and token."""
    tower_auth_secret: str = ""
    """An older name for connection_secret."""
    ca_bundle: CaBundle | None = None
    """Certificates in PEM to trust, besides the usual authorities."""
    cancel_on_delete: bool = False
    """Whether deleting the resource cancels its AWX job. Otherwise that runs to its end, and is recorded."""
    job_ttl: Annotated[int, Field(ge=0, le=2**31 - 1)] = 3600
    """How many seconds the runner's Job stays after it has ended."""
    runner_image: str = ""
    """With runner_version, an image that has jobledger installed. By default the operator's own."""
    runner_version: str = ""
    """The tag of runner_image."""
    runner_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    """When the runner's image is pulled."""
    runner_pull_secret: str = ""
    """The Secret to pull the runner's image with."""

    @model_validator(mode="after")
    def _can_be_launched(self) -> Self:
        if not self._secret:
            raise ValueError("names no Secret; set connection_secret")
        if not self.templates:
            raise ValueError("names no template; set job_template_name or workflow_template_name")
        if len(self._request.encode()) > _LONGEST_REQUEST:
            raise ValueError(f"has more than {_LONGEST_REQUEST // 1024} KiB of extra_vars; move some into the template")
        return self

    def for_engine(self) -> Spec:
        annotations = {keys.RUNNER: json.dumps(self._environment), keys.CONTAINER_NAME: "job"}
        annotations |= {keys.CANCEL_ON_DELETE: "true"} if self.cancel_on_delete else {}
        template = JobTemplate(metadata={"annotations": annotations}, spec=self._job)
        policies = {name: getattr(self, name) for name in Policies.model_fields}
        return Spec.model_validate(policies | {"hash": self.hash or self.version, "job_template": template})

    @property
    def _secret(self) -> str:
        return self.connection_secret or self.tower_auth_secret

    @property
    def _request(self) -> str:
        return self.model_dump_json(include=set(Request.model_fields), exclude_defaults=True)

    @property
    def _environment(self) -> Tree:
        names = {"secretNamespacedName": self._secret, "templateName": self.templates[0].name}
        return names | {"verifySSL": self.verify_ssl} | ({"inventory": self.inventory} if self.inventory else {})

    @property
    def _job(self) -> Tree:
        # The predecessor's runner images, upstream's and Red Hat's, hold none of our code.
        is_own = self.runner_image and self.runner_version and "resource-runner" not in self.runner_image
        container = {
            "name": "runner",
            "image": f"{self.runner_image}:{self.runner_version}" if is_own else "",
            "imagePullPolicy": self.runner_pull_policy,
            "command": ["jobledger-runner"],
            "volumeMounts": [{"name": "awx", "mountPath": runner.FOLDER, "readOnly": True}],
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
            "securityContext": sidecar.confinement(),
        }
        pod = {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "containers": [container],
            "volumes": [{"name": "awx", "projected": {"sources": self._files}}],
        } | ({"imagePullSecrets": [{"name": self.runner_pull_secret}]} if self.runner_pull_secret else {})
        # A runner that dies is replaced, and its successor attaches. One that has an outcome ends the Job.
        policy = [
            {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [runner.UNSUCCESSFUL]}},
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        ]
        return {
            "ttlSecondsAfterFinished": self.job_ttl,
            "podFailurePolicy": {"rules": policy},
            "template": {"metadata": {"annotations": {keys.REQUEST: self._request}}, "spec": pod},
        }

    @property
    def _files(self) -> list[Tree]:
        """A variable would be too short for the request, and would have its `$(...)` expanded."""
        request = {"path": runner.REQUEST, "fieldRef": {"fieldPath": f"metadata.annotations['{keys.REQUEST}']"}}
        files: list[Tree] = [
            {"downwardAPI": {"items": [request]}},
            {"secret": {"name": self._secret, "items": _items(runner.HOST, runner.TOKEN)}},
            {"secret": {"name": self._secret, "items": _items(runner.PROXY), "optional": True}},
        ]
        if bundle := self.ca_bundle:
            source = {"name": bundle.secret or bundle.config_map, "items": [{"key": bundle.key, "path": runner.CA}]}
            files.append({"secret" if bundle.secret else "configMap": source})
        return files


def _items(*names: str) -> list[Tree]:
    return [{"key": name, "path": name} for name in names]
