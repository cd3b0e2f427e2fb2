"""`jobledger check`."""

import click

from jobledger.cli import options, sources
from jobledger.cli.output import NO, emit, indented, note
from jobledger_postrender.arguments import parse_arguments
from jobledger_postrender.checks import findings


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[-f FILE] [POST-RENDERER FLAGS]")
@options.output
@click.option("--ignore", multiple=True, metavar="CHECK", help="Leave out the findings of this check; repeatable.")
def check(arguments: tuple[str, ...], output: str, ignore: tuple[str, ...]) -> int:
    """Find what would make a chart's Jobs hang, lose their logs or run needlessly. Exits 3 if there is any.

    Give it the output of helm template, with no post-renderer. It needs no cluster.
    """
    _, filename, flags = sources.split_source(arguments)
    settings = parse_arguments(flags, "jobledger check").settings
    found = findings(sources.read_manifests(filename), settings, ignore)
    if output != "table":
        emit([finding._asdict() for finding in found], output)
    elif found:
        click.echo("\n\n".join(indented(f"{f.object}: {f.check}", f"{f.problem}\nRemedy: {f.remedy}") for f in found))
    else:
        note("No findings.")
    return NO if found else 0
