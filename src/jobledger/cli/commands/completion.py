"""`jobledger completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the completion script for SHELL. In bash: source <(jobledger completion bash)"""
    completer = get_completion_class(shell)
    assert completer, "click knows these shells"
    click.echo(completer(ctx.find_root().command, {}, "jobledger", "_JOBLEDGER_COMPLETE").source())
