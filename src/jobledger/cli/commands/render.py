"""`jobledger render`: the post-renderer under another name."""

import sys

import click


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": []})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def render(arguments: tuple[str, ...]) -> None:
    """Rewrite the Jobs in the manifests on standard input."""
    from jobledger_postrender.entrypoints.stdin import main

    sys.exit(main(arguments, "jobledger render"))
