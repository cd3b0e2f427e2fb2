"""`jobledger install` and `jobledger upgrade`. Helm keeps stdout and its exit code; we add to stderr."""

import signal
import subprocess
from functools import cache

import click

from jobledger.api import forcing, reading
from jobledger.api.commands import execute
from jobledger.api.deploying import DeployWatcher
from jobledger.api.planning import Planner
from jobledger.api.stopping import Lookout
from jobledger.cli.grammar import Line
from jobledger.cli.helm import Deploy, Helm
from jobledger.cli.output import coloured, explanation, indented, note
from jobledger.cli.passing import PassingOn
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.deploys.stopping import Decision
from jobledger.core.engine.commands import Rerun
from jobledger.core.errors import JobledgerError, printable
from jobledger.core.ledger.runs import Run
from jobledger.core.ledger.states import State
from jobledger.kube.client import Client

_USAGE = "[OPTIONS] RELEASE CHART [HELM FLAGS]"


@click.command(cls=PassingOn, verb="install", options_metavar=_USAGE)
def install(line: Line) -> int:
    """Run helm install with the post-renderer, show the logs of its Jobs and hooks, and record their outcomes.

    The post-renderer's flags, such as --managed and --rules, may stand among Helm's.
    """
    return _deploy(Helm("install", line))


@click.command(cls=PassingOn, options_metavar=_USAGE)
@click.option("--retry-failed", is_flag=True, help="Run again the failed Jobs that this upgrade leaves unchanged.")
def upgrade(line: Line, retry_failed: bool) -> int:
    """Run helm upgrade with the post-renderer, show the logs of its Jobs and hooks, and record their outcomes.

    The post-renderer's flags, such as --managed and --rules, may stand among Helm's.
    """
    helm = Helm("upgrade", line)
    if (retry_failed or helm.is_forced) and not helm.is_dry_run:
        _prepare(helm, retries=retry_failed)
    return _deploy(helm)


def _prepare(helm: Helm, *, retries: bool) -> None:
    """Whatever refuses the upgrade does so before anything is changed."""
    try:
        client = helm.cluster.client
    except JobledgerError:
        if retries:
            raise
        return  # The deploy says that it cannot be watched, and a forced one is left to Helm.
    deploy = helm.dry_run()
    stand_ins = forcing.check(client, deploy.manifests, helm.release, retries=retries) if helm.is_forced else []
    if retries:
        _retry_failed(client, deploy)
    forcing.make_way(client, stand_ins)


def _retry_failed(client: Client, deploy: Deploy) -> None:
    for each in Planner(client, deploy.manifests, "helm").plan(deploy.events):
        if each.forecast.stays_failed:
            entry = reading.find(reading.status(each.namespace, client=client), each.name, each.namespace)
            # Under `onChange: Ignore` a new version inherits the failure, and a rerun now would run the old one.
            if each.kind != "ManagedJob" or entry.status.hash == each.hash:
                execute(client, entry, Rerun(each.name))
                note(f"jobledger: retrying {each.stem}")


def _deploy(helm: Helm) -> int:
    watcher = None if helm.is_dry_run else _witness(helm)
    lookout = Lookout(helm.cluster.client, watcher, helm, helm.manner) if watcher and helm.manner.waits else None
    with helm.running() as process:
        brake = _Brake(process, lookout)
        # Helm must have the time to mark its release as failed. It does not mind hearing a terminal's Ctrl-C twice.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, _: brake.pull(number))
        try:
            if watcher:
                watcher.watch_while(lambda: process.poll() is None, brake.consider)
        except Exception as error:  # Nothing that goes wrong in watching may disturb the deploy.
            _warn(f"no longer watching: {error if isinstance(error, JobledgerError) else type(error).__name__}")
        finally:
            code = process.wait()
    return code if code >= 0 else 128 - code


class _Brake:
    """It passes on the user's signals, and adds one of its own only if Helm has had none."""

    def __init__(self, process: "subprocess.Popen[bytes]", lookout: Lookout | None) -> None:
        self._process, self._lookout = process, lookout

    def pull(self, number: int) -> None:
        self._lookout = None
        self._process.send_signal(number)

    def consider(self) -> None:
        try:
            decision = self._lookout.look() if self._lookout else None
        except JobledgerError as error:
            _warn(f"a failed Job may not end this deploy early: {error}")
            return
        if decision is None or self._lookout is None:
            return
        _warn(_reason(decision))
        if decision.action == "interrupt":
            self.pull(signal.SIGTERM)
        elif decision.action == "leave":
            self._lookout = None


def _reason(decision: Decision) -> str:
    job = decision.failed
    why = explanation(job.verdict.reason, job.verdict.message) if job.verdict else ""
    sequel = {
        "interrupt": "stopping Helm",
        "spare": f"Helm is stopped once {decision.detail} has ended, since undoing the deploy would kill it",
        "leave": f"Helm is left to wait, since stopping it would {decision.detail}",
    }
    return f"this deploy cannot pass, as {job.stem} has failed ({why}); {sequel[decision.action]}"


def _witness(helm: Helm) -> DeployWatcher | None:
    def write(pod: Pod, container: str, line: str) -> None:
        click.echo(f"[{pod.job_name}{f'/{container}' * (len(pod.workers) > 1)}] {line}", err=True)

    def tell(job: Job, run: Run) -> None:
        # A stand-in has news of its own only where there was no Job.
        if run.state is State.PENDING or (job.is_stand_in and run.message.startswith(("Job ", "completed"))):
            return
        why = "" if run.message == run.state else f": {explanation(run.reason, run.message)}"
        click.echo(f"jobledger: {printable(job.stem)} {coloured(run.state)}{printable(why)}", err=True)
        if run.state is State.FAILED and run.log and not watcher.has_shown(run):
            note(indented(f"Last log lines of {job.stem}:", run.log))

    try:
        watcher = DeployWatcher(helm.cluster.client, helm.release, write, tell, _warn)
        watcher.start()
    except JobledgerError as error:
        _warn(f"Jobs will not be shown or recorded: {error}")
        return None
    return watcher


@cache  # Each is said once.
def _warn(problem: str) -> None:
    note(f"jobledger: {problem}")
