"""The options that several commands share."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import click

from jobledger.api.reading import connect, find, status
from jobledger.core.durations import parse_duration
from jobledger.core.errors import JobledgerError
from jobledger.core.report import Entry
from jobledger.kube.client import Client

Command = Callable[..., int | None]

# With any of these, Helm talks to another cluster, or as another user, than the kubeconfig says.
_HELM_OVERRIDES = ("HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "HELM_KUBEASUSER", "HELM_KUBEASGROUPS")


@dataclass(frozen=True)
class Cluster:
    """Where to look. Helm takes these flags from a plugin's arguments, and passes them on in the environment."""

    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None

    @cached_property
    def client(self) -> Client:
        if override := next(filter(os.environ.get, _HELM_OVERRIDES), None):
            raise JobledgerError(f"{override} is set, and jobledger reads only kubeconfig files; put it in a context")
        context = self.context or os.environ.get("HELM_KUBECONTEXT") or None
        return connect(self.kubeconfig, context, self.namespace or os.environ.get("HELM_NAMESPACE"))

    def entry(self, stem: str, release: str | None = None) -> Entry:
        return find(status(client=self.client), stem, self.client.namespace, release)


def with_cluster(command: Command) -> Command:
    @click.option("-n", "--namespace", help="Default: that of the kube context.")
    @click.option("--context", "--kube-context", help="The kube context to use.")
    @click.option("--kubeconfig", metavar="FILE", help="The kubeconfig file to use.")
    @wraps(command)
    def wrapper(namespace: str | None, context: str | None, kubeconfig: str | None, **rest: Any) -> int | None:
        return command(Cluster(namespace, context, kubeconfig), **rest)

    return wrapper


def _stems(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    cluster = Cluster(*(ctx.params.get(name) for name in ("namespace", "context", "kubeconfig")))
    try:
        stems = {entry.stem for entry in status(client=cluster.client)}
    except JobledgerError:
        return []
    return sorted(stem for stem in stems if stem.startswith(start) and stem.isprintable())


def _seconds(_: click.Context, __: click.Parameter, spelling: str) -> float | None:
    try:
        return None if spelling in ("0", "0s") else parse_duration(spelling + "s" * spelling.isdigit()).total_seconds()
    except ValueError as error:
        raise click.UsageError(f"--timeout {error}") from None


stem = click.argument("stem", shell_complete=_stems)
output = click.option(
    "-o", "--output", type=click.Choice(["table", "json", "yaml"]), default="table", show_default=True
)
all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
selector = click.option("-l", "--selector", help="Only those with an object that has these labels.")
release = click.option("--release", help="Only those of this Helm release.")
whose = click.option("--release", help="The Helm release whose STEM is meant, where several have one.")
timeout = click.option("--timeout", default="5m", show_default=True, callback=_seconds, help="0 for no limit.")
