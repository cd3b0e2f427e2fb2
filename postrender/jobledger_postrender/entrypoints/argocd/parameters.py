"""An Application's parameters, checked against what plugin.yaml announces. They are data, whatever they hold."""

import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from jobledger.core.errors import suggestion
from jobledger.core.manifest.tree import text
from jobledger.core.policy.options import switch
from jobledger_postrender.errors import UsageError

Source = Literal["Helm chart", "Kustomize folder", "folder of manifests"]


class Parameters(NamedTuple):
    options: Mapping[str, str] = MappingProxyType({})
    rules_files: tuple[str, ...] = ()
    rules: str = ""
    release_name: str = ""
    values_files: tuple[str, ...] = ()
    values: str = ""
    set: Mapping[str, str] = MappingProxyType({})
    set_string: Mapping[str, str] = MappingProxyType({})
    build_dependencies: bool = True
    skip_crds: bool = False
    recurse: bool = False
    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()


DEFAULTS = {field.replace("_", "-"): default for field, default in Parameters._field_defaults.items()}
_ONLY_FOR: dict[Source, tuple[str, ...]] = {
    "Helm chart": ("values-files", "values", "set", "set-string", "build-dependencies", "skip-crds"),
    "folder of manifests": ("recurse", "exclude", "include"),
}


def parse_parameters(given: str) -> Parameters:
    """`given` is the JSON in ARGOCD_APP_PARAMETERS."""
    found: dict[str, Any] = {}
    for entry in _entries(given):
        name = text(entry, "name")
        try:
            if name not in DEFAULTS:
                raise ValueError(f"is unknown; {suggestion(name, DEFAULTS)}")
            if name in found:
                raise ValueError("is given twice; keep one")
            found[name] = _value(entry, DEFAULTS[name])
        except ValueError as error:
            raise UsageError(f"parameter {name[:60]} {error}") from None
    return Parameters(**{name.replace("-", "_"): value for name, value in found.items()})


def choose_source(given: Parameters, present: Sequence[Source]) -> Source:
    """The first of the sources that a folder can be read as, unless the parameters are for another of them."""
    asked = {
        source: name
        for source, names in _ONLY_FOR.items()
        for name in names
        if getattr(given, name.replace("-", "_")) != DEFAULTS[name]
    }
    # With only `recurse` or `exclude`, a chart's or a kustomization's own files could be taken for manifests.
    possible: Sequence[Source] = present if present and not given.include else ["folder of manifests"]
    source = next((each for each in possible if each in asked), possible[0])
    for other, name in asked.items():
        if other != source:
            problem = f"is for a {other}, and the path is a {source}; remove it, or correct the path"
            raise UsageError(f"parameter {name} {problem}")
    return source


def shape_of(default: object) -> str:
    """The field of a parameter that holds its value."""
    return "map" if isinstance(default, Mapping) else "array" if isinstance(default, tuple) else "string"


def _entries(given: str) -> list[dict[str, Any]]:
    try:
        entries = json.loads(given or "null") or []
    except ValueError:
        entries = None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError("ARGOCD_APP_PARAMETERS is not a JSON list of parameters; leave it to Argo CD to set")
    return entries


def _value(entry: dict[str, Any], default: object) -> object:
    shape = shape_of(default)
    if wrong := [field for field, value in entry.items() if value and field not in ("name", shape)]:
        raise ValueError(f"has its value under {wrong[0][:60]}; put it under {shape}")
    if not (value := entry.get(shape)):  # As Argo CD's form leaves one that was cleared.
        return default
    words = [value] if shape == "string" else [*value, *value.values()] if isinstance(value, dict) else value
    is_shaped = isinstance(value, {"string": str, "array": list, "map": dict}[shape])
    if not is_shaped or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise ValueError(f"has something other than text in its {shape}; quote each value")
    return switch(value) if isinstance(default, bool) else tuple(filter(None, value)) if shape == "array" else value
