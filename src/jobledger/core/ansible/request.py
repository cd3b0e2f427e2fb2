"""What an AnsibleJob asks of AWX. The field names are awx-resource-operator's, and the runner is handed these."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, WithJsonSchema

from jobledger.core.fields import Duration
from jobledger.core.identity.hashing import digest
from jobledger.core.models import Model

_Seconds = Annotated[float, Field(gt=0, le=3600), WithJsonSchema({"x-kubernetes-int-or-string": True})]


class Template(NamedTuple):
    kind: Literal["job", "workflow_job"]
    name: str

    @property
    def noun(self) -> str:
        return f"{self.kind.removesuffix('_job')} template"

    def __str__(self) -> str:
        return f"{self.noun} {self.name!r}"


class Launch(Model):
    """The fields that make a version."""

    model_config = ConfigDict(alias_generator=None)

    job_template_name: str = ""
    """The job template to launch."""
    workflow_template_name: str = ""
    """The workflow template to launch. If both are given, it follows the job template's success."""
    organization: str = ""
    """The organization of the template, since names are unique only within one."""
    inventory: str = ""
    """The name of the inventory to use in place of the template's."""
    extra_vars: dict[str, Any] | None = None
    """Variables and survey answers."""
    limit: str = ""
    """The host pattern to keep to."""
    job_tags: str = ""
    """The tags to run, with commas between."""
    skip_tags: str = ""
    """The tags to skip, with commas between."""
    labels: str = ""
    """The names of labels for the AWX job, with commas between."""

    @property
    def templates(self) -> list[Template]:
        both = (Template("job", self.job_template_name), Template("workflow_job", self.workflow_template_name))
        return [template for template in both if template.name]

    @property
    def version(self) -> str:
        """**Frozen**: a field that is not set never counts, so adding one changes no hash."""
        return digest({name: value for name in Launch.model_fields if (value := getattr(self, name))})


class Request(Launch):
    verify_ssl: bool = True
    """Whether the server's certificate is checked."""
    proxy: Annotated[str, Field(pattern=r"^(https?://[^@\s]+)?$", max_length=2048)] = ""
    """The URL of an HTTP proxy to reach AWX through. One with a password belongs in the Secret's key proxy."""
    request_timeout: _Seconds | None = None
    """How many seconds a request may take. By default 60."""
    deadline: Duration | None = None
    """How long the run may take, such as 2h. After that the AWX job is cancelled. By default there is no limit."""
