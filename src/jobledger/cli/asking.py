"""What the commands that intervene share: a reason, and a question before anything is done."""

import sys
from collections.abc import Callable

import click

from jobledger.cli import options
from jobledger.cli.output import note


def _confirmation(_: click.Context, __: click.Parameter, yes: bool) -> Callable[[str], bool]:
    def confirm(preview: str) -> bool:
        note(preview)
        return yes or (sys.stdin.isatty() and click.confirm("Go ahead?", err=True))

    return confirm


def with_consent(command: options.Command) -> options.Command:
    """Gives the command its cluster, `stem`, `release`, `reason` and `confirm`."""
    reason = click.option("--reason", default="", help="Why. It is kept in the history, with your name.")
    yes = click.option("-y", "--yes", "confirm", is_flag=True, callback=_confirmation, help="Do it without asking.")
    return options.with_stem(reason(yes(command)))
