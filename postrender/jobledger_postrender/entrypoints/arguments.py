"""The command line of the post-renderer. It uses argparse, since imports are most of a render's time."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, get_args

from jobledger.core.manifest.deployers import Target
from jobledger.core.version import __version__
from jobledger_postrender.errors import UsageError, suggestion
from jobledger_postrender.options import DEFINITIONS, one_of, switch
from jobledger_postrender.rules import Rule, parse_rules
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.limits import MAX_BYTES

if TYPE_CHECKING:
    from argparse import ArgumentParser


class Arguments(NamedTuple):
    settings: Settings
    explain: bool


def _parser(program: str) -> "ArgumentParser":
    from argparse import SUPPRESS, ArgumentParser

    class Parser(ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise UsageError(f"{message}; see --help")

    parser = Parser(
        prog=program,
        usage="%(prog)s [OPTIONS] < MANIFESTS",
        description="Rewrite the Jobs in a stream of manifests so that each runs once per change.",
        epilog="An annotation jobledger.dev/OPTION beats a rule, and a rule beats a flag.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--target", default="helm", help="the deployer: helm (default), argocd, apply or create")
    add("--rules", action="append", default=[], metavar="FILE", help="options and patches by kind and name")
    add("--image", default="", help="jobledger's image, for --record")
    add("--release", default="", metavar="NAME", help="the release, for Jobs that have no instance label")
    on_or_off: dict[str, Any] = {"nargs": "?", "const": "true", "metavar": "BOOL"}
    add("--order", default="false", help="put Jobs after what they need, and before the workloads", **on_or_off)
    add("--explain", default="false", help="print each rewrite as a JSON Patch on stderr", **on_or_off)
    add("--version", action="version", version=f"jobledger {__version__}")
    for name, option in DEFINITIONS.items():
        shown = option.help if option.is_flag else SUPPRESS
        if option.parse is switch:
            add(f"--{name}", dest=name, help=shown, **on_or_off)
        else:
            add(f"--{name}", dest=name, metavar="VALUE", help=shown)
    return parser


def parse_arguments(arguments: Sequence[str], program: str) -> Arguments:
    if not arguments:  # The usual case, and building a parser takes longer than many renders.
        return Arguments(Settings(), explain=False)
    namespace, unknown = _parser(program).parse_known_args(arguments)
    given = vars(namespace)
    if unknown:
        raise UsageError(_unknown(unknown[0], [f"--{name}" for name in given]))
    flags = {}
    for name, option in DEFINITIONS.items():
        if given[name] is not None and not option.is_flag:
            raise UsageError(f"--{name} is set per object; use the annotation jobledger.dev/{name} or --rules")
        if given[name] is not None:
            flags[name] = _checked(name, option.parse, given[name])
    if flags.get("record") and not given["image"]:
        raise UsageError("--record needs the recorder's image; pass --image IMAGE")
    if not re.fullmatch(r"[\w./:@+-]*", given["image"], re.ASCII):
        raise UsageError("--image is not an image reference; give it as NAME:TAG or NAME@DIGEST")
    if not re.fullmatch(r"(?:[^\W_](?:[\w.-]{0,61}[^\W_])?)?", given["release"], re.ASCII):
        raise UsageError("--release is not a label value; use at most 63 letters, digits, dots and dashes")
    target = _checked("target", one_of(*get_args(Target)), given["target"])
    rules = [rule for file in given["rules"] for rule in _read_rules(file)]
    order, explain = (_checked(name, switch, given[name]) for name in ("order", "explain"))
    return Arguments(Settings(target, given["image"], given["release"], rules, flags, order), explain)


def _unknown(argument: str, flags: list[str]) -> str:
    name = argument.partition("=")[0]
    if not name.startswith("-"):
        return f"{name[:60]!r} is not a flag; manifests come on standard input"
    if " " in name:
        return f"{name.split()[0]} and what follows came as one argument; give each its own --post-renderer-args"
    return f"{name[:60]} is not a flag; {suggestion(name, flags)}"


def _checked(name: str, parse: Callable[[str], Any], value: str) -> Any:
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"--{name} {error}") from None


def _read_rules(file: str) -> list[Rule]:
    try:
        with open(file, "rb") as source:
            return parse_rules(source.read(MAX_BYTES + 1), file)
    except OSError as error:
        raise UsageError(f"--rules {file}: {error.strerror}; check the path") from None
