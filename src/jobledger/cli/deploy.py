"""`jobledger install` and `jobledger upgrade`. Helm keeps stdout and its exit code; we add to stderr."""

import signal
from functools import cache

import click

from jobledger.api import mending, reading
from jobledger.api.deploying import Witness
from jobledger.api.planning import Planner
from jobledger.cli.helm import Helm, PassingOn
from jobledger.cli.output import coloured, explanation, indented, note
from jobledger.core.errors import JobledgerError, printable
from jobledger.core.objects import Job, Pod
from jobledger.core.runs import Run, State

_ARGUMENTS = click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="RELEASE CHART [HELM FLAGS]")


@click.command(cls=PassingOn)
@_ARGUMENTS
def install(arguments: tuple[str, ...]) -> int:
    """Run helm install with the post-renderer, show the logs of its Jobs and hooks, and record their outcomes.

    The post-renderer's flags, such as --managed and --rules, may stand among Helm's.
    """
    return _deploy(Helm("install", arguments))


@click.command(cls=PassingOn)
@_ARGUMENTS
@click.option("--retry-failed", is_flag=True, help="Run again the failed Jobs that this upgrade leaves unchanged.")
def upgrade(arguments: tuple[str, ...], retry_failed: bool) -> int:
    """Run helm upgrade with the post-renderer, show the logs of its Jobs and hooks, and record their outcomes.

    The post-renderer's flags, such as --managed and --rules, may stand among Helm's.
    """
    helm = Helm("upgrade", arguments)
    if retry_failed and not helm.is_dry_run:
        _retry_failed(helm)
    return _deploy(helm)


def _retry_failed(helm: Helm) -> None:
    client, (manifests, events) = helm.cluster.client, helm.dry_run()
    for each in Planner(client, manifests, "helm").plan(events):
        if each.forecast.stays_failed:
            entry = reading.find(reading.status(each.namespace, client=client), each.name, each.namespace)
            # Under `onChange: Ignore` a new version inherits the failure, and a rerun now would run the old one.
            if each.kind != "ManagedJob" or entry.status.hash == each.hash:
                mending.rerun(client, entry, job=each.name)
                note(f"jobledger: retrying {each.stem}")


def _deploy(helm: Helm) -> int:
    witness = None if helm.is_dry_run else _witness(helm)
    with helm.running() as process:
        # Helm must have the time to mark its release as failed. It does not mind hearing a terminal's Ctrl-C twice.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, _: process.send_signal(number))
        try:
            if witness:
                witness.watch_while(lambda: process.poll() is None)
        except Exception as error:  # Nothing that goes wrong in watching may disturb the deploy.
            _warn(f"no longer watching: {error if isinstance(error, JobledgerError) else type(error).__name__}")
        finally:
            code = process.wait()
    return code if code >= 0 else 128 - code


def _witness(helm: Helm) -> Witness | None:
    def write(pod: Pod, container: str, line: str) -> None:
        click.echo(f"[{pod.job_name}{f'/{container}' * (len(pod.workers) > 1)}] {line}", err=True)

    def tell(job: Job, run: Run) -> None:
        # A stand-in has news of its own only where there was no Job.
        if run.state is State.PENDING or (job.is_stand_in and run.message.startswith(("Job ", "completed"))):
            return
        why = "" if run.message == run.state else f": {explanation(run.reason, run.message)}"
        click.echo(f"jobledger: {printable(job.stem)} {coloured(run.state)}{printable(why)}", err=True)
        if run.state is State.FAILED and run.log and not witness.has_shown(run):
            note(indented(f"Last log lines of {job.stem}:", run.log))

    try:
        witness = Witness(helm.cluster.client, helm.release, write, tell, _warn)
        witness.start()
    except JobledgerError as error:
        _warn(f"Jobs will not be shown or recorded: {error}")
        return None
    return witness


@cache  # Each is said once.
def _warn(problem: str) -> None:
    note(f"jobledger: {problem}")
