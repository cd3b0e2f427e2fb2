"""Holding Helm back while a hook of the release runs unprotected. Helm would delete it, or start another beside it."""

from contextlib import suppress
from functools import partial

from jobledger.api.deploy.running_hooks import running_hooks, wait_for_hooks
from jobledger.api.errors import Timeout
from jobledger.api.plan import jobs_in
from jobledger.cli import advice
from jobledger.cli.helm.invocation import Helm
from jobledger.cli.output import note
from jobledger.core import keys
from jobledger.core.errors import JobledgerError
from jobledger.core.policy.durations import parse_duration


def spare_running_hooks(helm: Helm) -> None:
    if not (helm.release and helm.runs_hooks):
        return
    try:
        is_endless = not helm.timeout.strip("0.hms")
        seconds = None if is_endless else parse_duration(helm.timeout).total_seconds()
        client = helm.cluster.client
        hooks = running_hooks(client, helm.release, partial(_hook_names, helm))
    except (ValueError, JobledgerError):  # Helm refuses such a timeout, and the deploy says that it cannot watch.
        return
    if not hooks:
        return
    names, limit = ", ".join(job.meta.name for job in hooks), "" if is_endless else f" up to {helm.timeout}"
    note(f"jobledger: hook {names} still runs from an earlier deploy, and Helm would kill it; waiting{limit}")
    if busy := wait_for_hooks(client, hooks, seconds):
        stop = advice.command_line(helm.cluster, "delete", busy.meta.name, "-n", busy.meta.namespace)
        raise Timeout(
            f"hook {busy.meta.name} still runs after {helm.timeout}, so Helm was not started; "
            f"allow more time with --timeout, or stop it: {stop}"
        )


def _hook_names(helm: Helm) -> set[str]:
    """Those of the last revision, and of the next. An install that was undone has left no revision."""
    streams = []
    with suppress(JobledgerError):
        streams += [helm.stored("hooks", latest.number)] if (latest := helm.latest()) else []
    with suppress(JobledgerError):  # The deploy itself will say what is wrong.
        streams += [helm.dry_run().manifests]
    return {job.name for stream in streams for job in jobs_in(stream) if keys.HELM_HOOK in job.annotations}
