"""The options that several commands share."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, reduce, wraps
from typing import Any

import click

from jobledger.api.reading import connect, status
from jobledger.core.errors import JobledgerError
from jobledger.core.policy.durations import parse_duration
from jobledger.core.views.entries import Entry
from jobledger.kube.client import Client
from jobledger.kube.connection import Overrides

Command = Callable[..., int | None]
Decorator = Callable[[Command], Command]

_TRUE_IN_GO = ("1", "t", "T", "true", "True", "TRUE")


@dataclass(frozen=True)
class Cluster:
    """Where to look. Helm takes these flags from a plugin's arguments, and passes them on in the environment."""

    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None
    overrides: Overrides | None = None
    """With these, the four fields are all there is, and Helm's variables are not read."""

    @cached_property
    def client(self) -> Client:
        if self.overrides is not None:
            return connect(self.kubeconfig, self.context, self.namespace, overrides=self.overrides)
        context = self.context or os.environ.get("HELM_KUBECONTEXT")
        namespace = self.namespace or os.environ.get("HELM_NAMESPACE")
        return connect(self.kubeconfig, context, namespace, overrides=helm_overrides(os.environ))


@dataclass(frozen=True)
class Selection(Cluster):
    """Which of a cluster's entries a command is about."""

    all_namespaces: bool = False
    release: str | None = None
    selector: str | None = None

    def entries(self) -> list[Entry]:
        everywhere = self.all_namespaces
        return status(all_namespaces=everywhere, release=self.release, selector=self.selector, client=self.client)


def helm_overrides(variables: Mapping[str, str]) -> Overrides:
    groups = variables.get("HELM_KUBEASGROUPS", "").strip(", ")
    return Overrides(
        server=variables.get("HELM_KUBEAPISERVER", ""),
        token=variables.get("HELM_KUBETOKEN", ""),
        as_user=variables.get("HELM_KUBEASUSER", ""),
        as_groups=tuple(groups.split(",")) if groups else (),
        ca_file=variables.get("HELM_KUBECAFILE", ""),
        insecure_skip_tls_verify=variables.get("HELM_KUBEINSECURE_SKIP_TLS_VERIFY") in _TRUE_IN_GO,
        tls_server_name=variables.get("HELM_KUBETLS_SERVER_NAME", ""),
    )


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


def _together(kind: type[Cluster], *options: Decorator) -> Decorator:
    """Several options as one. Those that are fields of `kind` reach the command in its first argument."""

    def decorate(command: Command) -> Command:
        def wrapper(**given: Any) -> int | None:
            own = {each.name: given.pop(each.name) for each in fields(kind) if each.name in given}
            return command(kind(**own), **given)

        decorated: Command = wraps(command)(wrapper)
        return reduce(lambda inner, option: option(inner), reversed(options), decorated)

    return decorate


_CLUSTER: list[Decorator] = [
    click.option("-n", "--namespace", help="Default: that of the kube context."),
    click.option("--context", "--kube-context", help="The kube context to use."),
    click.option("--kubeconfig", metavar="FILE", help="The kubeconfig file to use."),
]
with_cluster = _together(Cluster, *_CLUSTER)
with_stem = _together(
    Cluster,
    click.argument("stem", shell_complete=_stems),
    *_CLUSTER,
    click.option("--release", help="The Helm release whose STEM is meant, where several have one."),
)
with_selection = _together(
    Selection,
    *_CLUSTER,
    click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
    click.option("--release", help="Only those of this Helm release."),
    click.option("-l", "--selector", help="Only those with an object that has these labels."),
)
output = click.option(
    "-o", "--output", type=click.Choice(["table", "json", "yaml"]), default="table", show_default=True
)
timeout = click.option("--timeout", default="5m", show_default=True, callback=_seconds, help="0 for no limit.")
