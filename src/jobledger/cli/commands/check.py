"""`jobledger check`."""

import click

from jobledger.cli import options, sources
from jobledger.cli.helm.command_line import CommandLine, PassThrough
from jobledger.cli.output import NO, indented, show
from jobledger_postrender.checks import findings


@click.command(cls=PassThrough, verb=None, options_metavar="[OPTIONS] [-f FILE] [POST-RENDERER FLAGS]")
@options.output
@click.option("--ignore", multiple=True, metavar="CHECK", help="Leave out the findings of this check; repeatable.")
def check(line: CommandLine, output: str, ignore: tuple[str, ...]) -> int:
    """Find what would make a chart's Jobs hang, lose their logs or run needlessly. Exits 3 if there is any.

    Give it the output of helm template, with no post-renderer. It needs no cluster.
    """
    filename, arguments = sources.file_and_arguments(line.flags, "check")
    if line.positional:
        raise click.UsageError(f"{line.positional[0][:60]} is not a flag; pipe the manifests in, or pass -f FILE")
    found = findings(manifests := sources.read_manifests(filename), arguments.settings, ignore)
    if arguments.explain:
        sources.rendered(manifests, arguments)
    paragraphs = (indented(f"{f.object}: {f.check}", f"{f.problem}\nRemedy: {f.remedy}") for f in found)
    show(output, found, lambda finding: finding._asdict(), lambda: "\n\n".join(paragraphs), "No findings.")
    return NO if found else 0
