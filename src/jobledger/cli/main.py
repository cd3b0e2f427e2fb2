"""The `jobledger` command. Subcommands import the cluster client only when they run."""

import sys

import click

from jobledger.cli.render import render
from jobledger.cli.status import status
from jobledger.core.errors import JobledgerError
from jobledger.core.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="jobledger %(version)s")
def jobledger() -> None:
    """Kubernetes Jobs that run once per change, never break an upgrade, and tell you what happened."""


jobledger.add_command(render)
jobledger.add_command(status)


def main() -> None:
    try:
        jobledger(prog_name="jobledger")
    except JobledgerError as error:
        click.echo(f"jobledger: {error}", err=True)
        sys.exit(1)
