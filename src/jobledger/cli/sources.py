"""Where a command's manifests come from: a file, standard input, or a dry run of Helm."""

import sys
from collections.abc import Sequence

import click

from jobledger.cli.helm.command_line import CommandLine, Flag
from jobledger.cli.helm.invocation import Helm
from jobledger.cli.helm.pass_through import split_flags
from jobledger.cli.options import Cluster
from jobledger.core.errors import JobledgerError
from jobledger_postrender.arguments import Arguments, parse_arguments
from jobledger_postrender.explain import explain
from jobledger_postrender.render import render
from jobledger_postrender.stream.limits import MAX_BYTES

_FILE_FLAGS = ("-f", "--filename")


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


def arguments_for(flags: Sequence[Flag], command: str) -> Arguments:
    return parse_arguments(list(map(str, flags)), f"jobledger {command}")


def rendered(manifests: bytes, arguments: Arguments) -> bytes:
    stream = render(manifests, arguments.settings)
    if arguments.explain:
        click.echo(explain(stream, arguments.settings), err=True, nl=False)
    return b"".join(stream.output())


def helm_for(cluster: Cluster, line: CommandLine, *, renders: bool = True) -> Helm:
    """`helm upgrade` with these arguments, and with those of Helm's flags that the command has taken for its own."""
    where = {"--namespace": cluster.namespace, "--kube-context": cluster.context, "--kubeconfig": cluster.kubeconfig}
    flags = [*line.flags, *(Flag(name, value) for name, value in where.items() if value is not None)]
    return Helm("upgrade", CommandLine(flags, line.positional), renders=renders)


def split_source(flags: list[Flag]) -> tuple[str, list[Flag]]:
    """Where no chart is given: the file that `-f` names, and the flags left, which only the post-renderer can take."""
    files = [flag.value or "" for flag in flags if flag.name in _FILE_FLAGS]
    if len(files) > 1:
        raise click.UsageError("-f is given more than once; pipe the files in together")
    ours, unknown = split_flags([flag for flag in flags if flag.name not in _FILE_FLAGS])
    return files[0] if files else "-", [*ours, *unknown]


def has_chart(line: CommandLine) -> bool:
    """With one, `-f` is Helm's own flag for a values file."""
    if len(line.positional) == 1:
        raise click.UsageError(f"{line.positional[0][:60]} stands alone; give RELEASE CHART, or -f FILE")
    return bool(line.positional)
