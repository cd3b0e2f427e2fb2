"""The rules file: options and JSON Patches for objects of a chart that one does not own."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from jobledger.core import keys
from jobledger.core.identity.hashing import digest
from jobledger.core.manifest.patch import merge
from jobledger.core.manifest.tree import Tree, dig, text
from jobledger_postrender.errors import RenderError, suggestion
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.options import DEFINITIONS, Choices, parse_option, token
from jobledger_postrender.stream import limits, reader
from jobledger_postrender.stream.split import as_yaml, to_utf8, yaml_spans

_OWN_FIELDS = ("kind", "name", "patch")


class Rule(NamedTuple):
    label: str
    kind: str
    name: str
    choices: Choices
    patch: list[Tree]

    def matches_kind(self, kind: str) -> bool:
        return _fits(kind.lower(), self.kind.lower())

    def matches(self, manifest: Manifest) -> bool:
        """By the name that the chart gave, even if an earlier render has changed it."""
        name, annotations = manifest.name, manifest.annotations
        if keys.HASH in annotations:
            name = text(annotations, keys.ORIGINAL_NAME) or text(annotations, keys.STEM) or name
        return self.matches_kind(manifest.kind) and _fits(name, self.name)


def _fits(name: str, glob: str) -> bool:
    import fnmatch  # Most renders have no rules.

    return fnmatch.fnmatchcase(name, glob)


def parse_rules(data: bytes, file: str) -> list[Rule]:
    return [_rule(entry, f"{file}, rule {count}") for count, entry in enumerate(_entries(data, file), 1)]


def _entries(data: bytes, file: str) -> Iterator[Any]:
    data, tally = as_yaml(to_utf8(data, file)), limits.Tally()
    spans = list(yaml_spans(data, file, bare=True))
    if not spans:  # More likely lost than meant, and lost rules rerun Jobs.
        raise RenderError(f"{file} is empty; if it is meant to be, write rules: []")
    for start, end in spans:
        try:
            content, _ = reader.load(data[start:end].decode().removesuffix("\n") + "\n", tally, strict=True)
        except UnicodeDecodeError:
            raise RenderError(f"{file} is not UTF-8; save it as UTF-8") from None
        except reader.Unreadable as error:
            raise RenderError(f"{file}: " + error.at(data.count(b"\n", 0, start) + 1)) from None
        entries = dig(content, "rules") or []
        if not isinstance(content, dict) or set(content) != {"rules"} or not isinstance(entries, list):
            raise RenderError(f"{file} is not a rules file; give it one key, rules, holding a list")
        yield from entries


def _rule(entry: Any, label: str) -> Rule:
    if not isinstance(entry, dict):
        raise RenderError(f"{label} is not a mapping; give it a kind, a name and options")
    fields: Tree = {}
    for key, value in entry.items():
        try:
            if key not in (*_OWN_FIELDS, *DEFINITIONS):
                raise ValueError(f"is not an option; {suggestion(key, [*_OWN_FIELDS, *DEFINITIONS])}")
            if value is None:
                raise ValueError("has no value; give it one or remove it")
            parse = {"kind": token, "name": token, "patch": _patch}.get(key)
            fields[key] = parse(value) if parse else parse_option(key, value)
        except ValueError as error:
            raise RenderError(f"{label}: {key[:60]} {error}") from None
    kind, name, patch = fields.pop("kind", "Job"), fields.pop("name", "*"), fields.pop("patch", [])
    rule = Rule(label, kind, name, fields, patch)
    for key in fields:
        if DEFINITIONS[key].jobs_only and not (rule.matches_kind("Job") or rule.matches_kind("CronJob")):
            remedy = f"change the rule's kind, which is {kind[:60]!a}"
            raise RenderError(f"{label}: {key} applies only to Jobs and CronJobs; {remedy}")
    return rule


def _patch(value: Any) -> list[Tree]:
    if not isinstance(value, list) or not all(text(step, "op") and "path" in step for step in value):
        raise ValueError("is not a JSON Patch; give a list of operations, each with op and path")
    return value


def apply_patches(manifest: Manifest, rules: list[Rule]) -> None:
    """Apply the patches of the matching rules, once: JSON Patches are not idempotent, so they leave a mark."""
    rules = [rule for rule in rules if rule.patch]
    mark = digest([rule.patch for rule in rules])
    if not rules or manifest.annotations.get(keys.PATCHED) == mark:
        return
    for rule in rules:
        for count, operation in enumerate(rule.patch, 1):
            manifest.value = _patched(manifest, operation, f"{rule.label}, operation {count}")
        manifest.trail.append((rule.label, rule.patch))
    manifest.apply("mark as patched", merge(manifest.value, ("metadata", "annotations"), {keys.PATCHED: mark}))


def _patched(manifest: Manifest, operation: Tree, label: str) -> Tree:
    import jsonpatch

    try:
        # The round trip parts what aliases share. The library's messages quote values, so they are dropped.
        tree, steps = json.loads(json.dumps([manifest.value, [operation]]))
        result = jsonpatch.apply_patch(tree, steps, in_place=True)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, LookupError, TypeError, ValueError):
        result = None
    step = f"{manifest}: {label} ({operation['op'][:20]} {str(operation['path'])[:200]})"
    if not isinstance(result, dict):
        raise RenderError(f"{step} does not apply; check its op, path and value")
    # Each copy can double the object, and each addition deepen it.
    if operation["op"] == "copy" and len(json.dumps(result, ensure_ascii=False)) > limits.MAX_OBJECT_BYTES:
        raise RenderError(f"{step} makes it larger than {limits.MAX_OBJECT_BYTES >> 20} MiB; copy less")
    if problem := limits.excess(result):
        raise RenderError(f"{step}: {problem}")
    return result
