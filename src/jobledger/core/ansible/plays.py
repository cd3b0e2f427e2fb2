"""The part of a status that tells of playbooks: this run's report, over what earlier runs left."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime, ConfigDict, Field

from jobledger.core.ansible.play_report import COUNTED, Counted, Play, TaskStatus
from jobledger.core.ansible.play_size import Hosts, fitted
from jobledger.core.manifest.tree import Tree
from jobledger.core.models import Model, updated

Progress = Literal["Waiting", "Running", "Complete", "Interrupted", "Missing"]

# Otherwise the API server would repeat every host's and task's name in `managedFields`.
_ATOMIC: Tree = {"x-kubernetes-map-type": "atomic"}
_MESSAGES: dict[Progress, str] = {
    "Waiting": "No playbook has reported yet.",
    "Running": "A playbook is running.",
    "Complete": "Every playbook that started has reported its end.",
    "Interrupted": "The Job ended before a playbook reported its end; read the pod's log.",
    "Missing": "The Job ended and no playbook reported; read the pod's log.",
}


class AnsibleSummary(Model):
    model_config = ConfigDict(alias_generator=None)

    ok: dict[str, int] = Field(default_factory=dict)
    """By host, the tasks that succeeded or whose failure was ignored."""
    changed: dict[str, int] = Field(default_factory=dict)
    """By host, the tasks that changed something."""
    failures: dict[str, int] = Field(default_factory=dict)
    """By host, the tasks that failed."""
    unreachable: dict[str, int] = Field(default_factory=dict)
    """By host, the tasks that could not reach it."""
    skipped: dict[str, int] = Field(default_factory=dict)
    """By host, the tasks that were skipped."""
    ignored: dict[str, int] = Field(default_factory=dict)
    """By host, the failures that were ignored."""
    rescued: dict[str, int] = Field(default_factory=dict)
    """By host, the failures that were rescued."""
    totals: dict[str, int] = Field(default_factory=dict)
    """Each of those counts over all hosts, including any that were left out."""
    completion_timestamp: AwareDatetime | None = None
    """When the last playbook ended. Absent until all have."""
    execution_time: str | None = None
    """From the first playbook's start to the last one's end, as hours:minutes:seconds."""


class AnsibleReport(Model):
    job_uid: str
    """The Job that this report and the summary describe."""
    state: Progress
    """How far the report has come. It does not say whether the playbooks succeeded."""
    message: str
    """The same in words, and what was left out."""
    omitted_hosts: int | None = None
    """At least this many of the run's hosts were left out, for lack of room."""
    omitted_tasks: int | None = None
    """How many of the run's task results were left out, for lack of room."""
    earlier_hosts_truncated: bool | None = None
    """Whether results of hosts that are absent from this run were dropped, for lack of room."""


class PlayStatus(Model):
    host_config_status: dict[str, dict[str, TaskStatus]] | None = Field(default=None, json_schema_extra=_ATOMIC)
    """Results by host and task. A host that is absent from this run keeps those of its last."""
    ansible_summary: AnsibleSummary | None = Field(default=None, json_schema_extra=_ATOMIC)
    """The counts of the current Job's playbooks."""
    ansible_report: AnsibleReport | None = None
    """Whether those two are complete."""


def play_status(play: Play | None, before: PlayStatus, *, job_uid: str, is_over: bool) -> PlayStatus:
    """Idempotent. `job_uid` is empty while the current version has no Job."""
    hosts = before.host_config_status
    if not job_uid:
        return PlayStatus(host_config_status=hosts)
    report = before.ansible_report
    if not report or report.job_uid != job_uid:
        before, report = PlayStatus(), AnsibleReport(job_uid=job_uid, state="Waiting", message="")
    if play:
        return _reported(play, hosts or {}, report, is_over)
    # If the record has been lost, what it said last still holds.
    summary = before.ansible_summary
    return PlayStatus(host_config_status=hosts, ansible_summary=summary, ansible_report=_told(report, summary, is_over))


def _reported(play: Play, before: Hosts, report: AnsibleReport, is_over: bool) -> PlayStatus:
    tasks, counts = play.tasks(), play.counts()
    earlier = {host: results for host, results in before.items() if host not in tasks}
    unnamed = max(run.omitted_hosts for run in play.runs)
    # An earlier entry must not pass for that of a host which ran, but which the report had no room to name.
    kept = fitted(tasks, counts, {} if unnamed else earlier)
    dropped = sum(len(results) - len(kept.get(host, ())) for host, results in tasks.items())
    is_earlier_cut = any(kept.get(host) != results for host, results in earlier.items())
    report = updated(
        report,
        omitted_hosts=unnamed + len(tasks.keys() - kept.keys()) or None,
        omitted_tasks=sum(run.omitted_tasks for run in play.runs) + dropped or None,
        earlier_hosts_truncated=is_earlier_cut or report.earlier_hosts_truncated,
    )
    summary = _summary(play, {host: each for host, each in counts.items() if host in kept})
    report = _told(report, summary, is_over)
    return PlayStatus(host_config_status=kept or None, ansible_summary=summary, ansible_report=report)


def _summary(play: Play, counts: dict[str, Counter[Counted]]) -> AnsibleSummary:
    fields: Tree = {kind: {host: each[kind] for host, each in counts.items() if each[kind]} for kind in COUNTED}
    ends = [run.finished for run in play.runs if run.finished is not None]
    if len(ends) == len(play.runs):
        seconds = max(0, round(max(ends) - min(run.started for run in play.runs)))
        fields["completion_timestamp"] = datetime.fromtimestamp(int(max(ends)), UTC)
        fields["execution_time"] = str(timedelta(seconds=seconds))
    return AnsibleSummary.model_validate(fields | {"totals": play.totals})


def _told(report: AnsibleReport, summary: AnsibleSummary | None, is_over: bool) -> AnsibleReport:
    state: Progress
    if summary is None:
        state = "Missing" if is_over else "Waiting"
    elif summary.completion_timestamp:
        state = "Complete"
    else:
        state = "Interrupted" if is_over else "Running"
    omissions = {
        f"{report.omitted_hosts} hosts": report.omitted_hosts,
        f"{report.omitted_tasks} task results": report.omitted_tasks,
        "results of earlier runs": report.earlier_hosts_truncated,
    }
    message = _MESSAGES[state]
    if omitted := ", ".join(words for words, applies in omissions.items() if applies):
        message += f" Truncated, keeping failures first. Left out: {omitted}."
    return updated(report, state=state, message=message)
