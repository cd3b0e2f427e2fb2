"""Sorting one command line into the command's own flags, the post-renderer's and Helm's."""

from typing import Any

import click

from jobledger.cli.helm import command_line
from jobledger.cli.helm.binary import Binary
from jobledger.cli.helm.command_line import CommandLine, Flag
from jobledger.core.policy.options import switch
from jobledger_postrender.entrypoints.arguments import FLAGS

# Whether each takes a value.
RENDER_FLAGS = {f"--{name}": flag.parse is not switch for name, flag in FLAGS.items()} | {"--post-renderer-args": True}
_ALSO_OURS = dict.fromkeys(("-f", "--filename", "--context"), True)


class PassThrough(click.Command):
    """A command whose callback gets `line`: its arguments, and the flags that it does not declare.

    click cannot be left to find its own: it would take `-nshop` for a request for help, and Helm's values for flags.
    """

    def __init__(self, *arguments: Any, verb: str | None = "upgrade", **rest: Any) -> None:
        """`verb` is the command of Helm's whose flags it takes."""
        super().__init__(*arguments, **rest)
        self._verb = verb

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        own = {name: not each.is_flag for each in options for name in (*each.opts, *each.secondary_opts)}
        known = RENDER_FLAGS | _ALSO_OURS | own
        ask = Binary(self._verb).takes_value if self._verb else lambda _: False
        flags, positional = command_line.read(args, lambda name: known[name] if name in known else ask(name))
        words = [word for flag in flags if flag.name in own for word in _for_click(flag, own[flag.name])]
        left = super().parse_args(ctx, words)
        ctx.params["line"] = CommandLine([flag for flag in flags if flag.name not in own], positional)
        return left


def _for_click(flag: Flag, takes_value: bool) -> list[str]:
    return [flag.name, flag.value or ""] if takes_value else [str(flag)]


def split_flags(flags: list[Flag]) -> tuple[list[Flag], list[Flag]]:
    """The post-renderer's, and all the rest."""
    ours: list[Flag] = []
    for flag in (each for each in flags if each.name in RENDER_FLAGS):
        if flag.name != "--post-renderer-args":
            ours.append(flag)
        elif ours and ours[-1].value is None and RENDER_FLAGS.get(ours[-1].name):
            ours[-1] = Flag(ours[-1].name, flag.value)
        else:
            ours.append(Flag.parse(flag.value or ""))
    return ours, [flag for flag in flags if flag.name not in RENDER_FLAGS]
