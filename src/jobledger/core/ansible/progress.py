"""How far the AWX runner has got. It stores this before each step that must not be taken twice."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from jobledger.core.models import Model, StoredModel

JobStatus = Literal["new", "pending", "waiting", "running", "successful", "failed", "error", "canceled"]
ACTIVE = ("new", "pending", "waiting", "running")

_Short = Annotated[str, Field(max_length=2048)]


class AnsibleJobResult(Model):
    status: JobStatus
    """The AWX job's status. It is error, too, if the job could not be launched or its outcome is unknown."""
    url: _Short = ""
    """The job's page in AWX. Empty if there is no job."""
    changed: bool | None = None
    """Whether the job changed any host. Absent until it has ended, and if AWX does not tell."""
    failed: bool = False
    """Whether it failed, met an error or was cancelled."""
    elapsed: _Short | None = None
    """How many seconds it ran."""
    started: _Short | None = None
    """When it started."""
    finished: _Short | None = None
    """When it ended."""


class RunnerEnvironment(Model):
    secret_namespaced_name: str
    """The namespace and name of the Secret."""
    template_name: str
    """The template."""
    inventory: str | None = None
    """The inventory, if one was named."""
    verify_ssl: bool = Field(alias="verifySSL")
    """Whether the server's certificate is checked."""


class AwxStatus(Model):
    ansible_job_result: AnsibleJobResult | None = None
    """The AWX job of the latest run."""
    is_finished: bool | None = None
    """Whether that run has ended."""
    error_message: str | None = Field(default=None, alias="error_message")
    """Why it did not succeed."""


class Intent(StoredModel):
    """A launch that is about to be made, or may have been. With these its job can be found again."""

    template: int
    newest_job: int
    marker: str
    """Drawn anew each time, so that no two pods can take one intent for their own."""
    is_marked: bool
    """Whether the job bears it in a variable. Not every template accepts one."""


class AwxJob(StoredModel):
    id: int
    type: Annotated[str, Field(pattern=r"^[a-z_]{1,40}$")]


class Progress(StoredModel):
    run: str
    began: AwareDatetime
    origin: _Short = ""
    """Of the AWX that the ids below belong to."""
    succeeded: int = 0
    """How many of the templates have had their job. The rest is about the next one."""
    changed: bool = False
    """Whether one of those changed a host."""
    intent: Intent | None = None
    job: AwxJob | None = None
    stopping: _Short = ""
    """The reason, once the job is to be cancelled."""
    result: AnsibleJobResult = AnsibleJobResult(status="pending")
    reason: Annotated[str, Field(pattern=r"^[A-Za-z]{0,40}$")] = ""
    message: _Short = ""

    @property
    def is_over(self) -> bool:
        return self.result.status not in ACTIVE
