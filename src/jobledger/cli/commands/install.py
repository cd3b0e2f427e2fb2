"""`jobledger install`."""

import click

from jobledger.cli.helm.command_line import CommandLine, PassThrough
from jobledger.cli.helm.deploy import deploy
from jobledger.cli.helm.invocation import Helm


@click.command(cls=PassThrough, verb="install", options_metavar="[OPTIONS] RELEASE CHART [HELM FLAGS]")
def install(line: CommandLine) -> int:
    """Run helm install with the post-renderer, show the logs of its Jobs and hooks, and record their outcomes.

    The post-renderer's flags, such as --managed and --rules, may stand among Helm's.
    """
    return deploy(Helm("install", line))
