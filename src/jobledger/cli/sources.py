"""Where a command's manifests come from: a file, standard input, or a dry run of Helm."""

import sys
from collections.abc import Sequence

import click

from jobledger.cli.helm import Helm, split_flags
from jobledger.cli.options import Cluster
from jobledger.core.errors import JobledgerError
from jobledger_postrender.arguments import parse_arguments
from jobledger_postrender.render import render
from jobledger_postrender.stream.limits import MAX_BYTES


def read_manifests(filename: str) -> bytes:
    if filename == "-" and sys.stdin.isatty():
        raise click.UsageError("no manifests were given; pipe them in, or pass -f FILE")
    try:
        with click.open_file(filename, "rb") as file:
            data: bytes = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise JobledgerError(f"cannot read {filename}: {error.strerror}; check the path") from None
    if not data.strip():  # As when the command before the pipe has failed.
        raise JobledgerError(f"{'standard input' if filename == '-' else filename} is empty; give it manifests")
    return data


def rendered(manifests: bytes, flags: Sequence[str], command: str) -> bytes:
    return b"".join(render(manifests, parse_arguments(flags, f"jobledger {command}").settings).output())


def helm_for(cluster: Cluster, arguments: Sequence[str], *, renders: bool = True) -> Helm:
    """`helm upgrade` with these arguments, on the cluster that our own flags name."""
    where = {"--namespace": cluster.namespace, "--kube-context": cluster.context, "--kubeconfig": cluster.kubeconfig}
    return Helm(
        "upgrade", [*arguments, *(f"{flag}={value}" for flag, value in where.items() if value)], renders=renders
    )


def split_source(arguments: Sequence[str]) -> tuple[bool, str, list[str]]:
    """Whether they begin with a release and a chart. If not, the file that `-f` names and the arguments left.

    After a chart, `-f` is Helm's own flag for a values file.
    """
    ours, words = split_flags(arguments)
    if len(words) >= 2 and not any(word.startswith("-") for word in words[:2]):
        return True, "", words + ours
    if not words:
        return False, "-", ours
    if len(words) == 2 and words[0] in ("-f", "--filename"):
        return False, words[1], ours
    if len(words) == 1 and words[0].startswith("--filename="):
        return False, words[0].partition("=")[2], ours
    raise click.UsageError("give one -f FILE, or RELEASE CHART before any of Helm's flags; see --help")
