"""The public surface, as groups of names. `python -m tests.compatibility.surface` adds today's to the pin."""

import dataclasses
import inspect
import json
import re
import tomllib
from collections.abc import Iterator
from enum import Enum
from itertools import chain
from pathlib import Path

import click
import yaml
from pydantic import BaseModel

import jobledger
from jobledger.cli.main import jobledger as command_line
from jobledger.core import keys
from jobledger.core.manifest.tree import Tree
from jobledger.core.policy.options import DEFINITIONS
from jobledger.operator import crds
from jobledger.operator.main import main as operator
from tests.live.harness import ROOT, run
from tests.render.support import COMMAND

PIN = Path(__file__).with_name("surface.yaml")
Groups = Iterator[tuple[str, list[str]]]


def python_api() -> Groups:
    yield "import jobledger", jobledger.__all__
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs/api.md").read_text()))))
    for name in jobledger.__all__:
        member = getattr(jobledger, name)
        if inspect.isfunction(member):
            yield f"jobledger.{name}()", list(arguments(member))
        elif inspect.isclass(member) and issubclass(member, Exception):
            yield f"jobledger.{name} is caught by", [base.__name__ for base in member.__mro__[1:-3]]
        elif inspect.isclass(member) and issubclass(member, Enum):
            yield f"jobledger.{name}", [each.value for each in member]
        elif inspect.isclass(member) and member is not jobledger.Client:
            yield f"jobledger.{name}", [each for each in attributes(member) if each in documented]


def arguments(function) -> Iterator[str]:
    """Each way to call it: `name`, `name@position`, `name=default`, and how many arguments are enough."""
    parameters = list(inspect.signature(function).parameters.values())
    for position, each in enumerate(parameters):
        yield each.name if each.kind is not each.VAR_KEYWORD else "**"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{each.name}@{position}"
        if each.default is not each.empty:
            yield f"{each.name}={each.default!r}"
    required = [each for each in parameters if each.default is each.empty and each.kind is not each.VAR_KEYWORD]
    yield f"needs {len(required)}"


def attributes(kind: type) -> list[str]:
    if issubclass(kind, BaseModel):
        fields = list(kind.model_fields)
    else:
        fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else kind._fields
    return [*fields, *(name for name, member in vars(kind).items() if isinstance(member, property))]


def commands() -> Groups:
    yield "programs", list(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])
    context = click.Context(command_line)
    found = {
        f"jobledger {name}": command_line.get_command(context, name) for name in command_line.list_commands(context)
    }
    for name, command in (found | {"jobledger": command_line, "jobledger-operator": operator}).items():
        options = [each for each in command.params if isinstance(each, click.Option)]
        flags = [flag for each in options for flag in (*each.opts, *each.secondary_opts)]
        choices = [f"{each.opts[-1]}={word}" for each in options for word in getattr(each.type, "choices", ())]
        yield name, flags + choices
    yield "jobledger-postrender", re.findall(r"(?m)^  (--[a-z-]+)", run(*COMMAND, "--help").stdout)
    yield "options", list(DEFINITIONS)
    ours = [value for value in vars(keys).values() if isinstance(value, str) and value.startswith(keys.PREFIX)]
    yield keys.PREFIX, [value.removeprefix(keys.PREFIX) for value in ours if value != keys.PREFIX]


def fields(schema: Tree, path: str = "") -> Iterator[str]:
    """The leaves of a JSON schema, each with its type or the words that it takes, and its default."""
    inner = schema.get("items") or schema.get("additionalProperties")
    if "properties" in schema:
        for name, each in schema["properties"].items():
            yield from fields(each, f"{path}.{name}".lstrip("."))
    elif isinstance(inner, dict):
        yield from fields(inner, f"{path}.*")
    else:
        kinds = schema.get("enum") or schema.get("type", "any")
        yield from (f"{path}/{kind}" for kind in (kinds if isinstance(kinds, list) else [kinds]))
        if "default" in schema:
            yield f"{path}={schema['default']}"


def schemas() -> Groups:
    yield "chart values", list(fields(json.loads((ROOT / "chart/values.schema.json").read_text())))
    for crd in (crds.managed_job()["spec"], crds.ansible_job()["spec"], crds.job_policy()["spec"]):
        yield crd["names"]["kind"], [crd["names"]["plural"], *crd["names"]["shortNames"]]
        for version in crd["versions"]:
            for part in ("spec", "status"):
                schema = version["schema"]["openAPIV3Schema"]["properties"][part]
                yield f"{crd['names']['kind']} {version['name']} {part}", list(fields(schema))


def current() -> dict[str, list[str]]:
    return dict(chain(python_api(), commands(), schemas()))


def pinned() -> dict[str, list[str]]:
    return yaml.safe_load(PIN.read_text())


if __name__ == "__main__":
    old, new = pinned(), current()
    both = {group: sorted({*old.get(group, ()), *new.get(group, ())}) for group in old | new}
    header = "# What users may rely on. It only grows: see docs/compatibility.md.\n"
    PIN.write_text(header + yaml.safe_dump(both, default_flow_style=None, sort_keys=False, width=90))
