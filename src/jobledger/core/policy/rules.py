"""Rules: options and JSON Patches for objects of a chart that one does not own. Faults are ValueErrors."""

import json
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from jobledger.core import keys
from jobledger.core.identity.hashing import digest
from jobledger.core.manifest import limits
from jobledger.core.manifest.metadata import ANNOTATIONS, holds_a_job, name_of
from jobledger.core.manifest.patch import Patch, merge
from jobledger.core.manifest.tree import Tree, mapping, text
from jobledger.core.policy.options import DEFINITIONS, Choices, Options, annotated, known, token


class Rule(NamedTuple):
    label: str
    kind: str
    name: str
    choices: Choices
    patch: list[Tree]

    def matches_kind(self, kind: str) -> bool:
        return fnmatchcase(kind.lower(), self.kind.lower())

    def matches(self, value: Tree) -> bool:
        """By the name that the chart gave, even if an earlier render has changed it."""
        name, annotations = name_of(value), mapping(value, *ANNOTATIONS)
        if keys.HASH in annotations:
            name = text(annotations, keys.ORIGINAL_NAME) or text(annotations, keys.STEM) or name
        return self.matches_kind(text(value, "kind")) and fnmatchcase(name, self.name)


def parse_rule(entry: Any, label: str) -> Rule:
    if not isinstance(entry, dict):
        raise ValueError(f"{label} is not a mapping; give it a kind, a name and options")
    parsers = {"kind": token, "name": token, "patch": _patch} | {name: each.parse for name, each in DEFINITIONS.items()}
    fields: Tree = {}
    for key, value in entry.items():
        try:
            parse = known(key, parsers)
            if value is None:
                raise ValueError("has no value; give it one or remove it")
            fields[key] = parse(value)
        except ValueError as error:
            raise ValueError(f"{label}: {key[:60]} {error}") from None
    kind, name, patch = fields.pop("kind", "Job"), fields.pop("name", "*"), fields.pop("patch", [])
    rule = Rule(label, kind, name, fields, patch)
    for key in fields:
        if DEFINITIONS[key].jobs_only and not (rule.matches_kind("Job") or rule.matches_kind("CronJob")):
            remedy = f"change the rule's kind, which is {kind[:60]!a}"
            raise ValueError(f"{label}: {key} applies only to Jobs and CronJobs; {remedy}")
    return rule


def _patch(value: Any) -> list[Tree]:
    if not isinstance(value, list) or not all(text(step, "op") and "path" in step for step in value):
        raise ValueError("is not a JSON Patch; give a list of operations, each with op and path")
    return value


def options_for(value: Tree, flags: Choices, rules: Iterable[Rule]) -> Options:
    """An annotation beats a rule, a later rule an earlier one, and any rule a flag."""
    choices = dict(flags)
    if value.get("kind") == "CronJob":  # It can be changed in place, so only its own option renames it.
        choices.pop("naming", None)
    elif not holds_a_job(value):  # Or what waits on a Job that opts in would not follow it.
        choices.pop("skip", None)
        if value.get("kind") != "AnsibleJob":
            choices.pop("approval", None)
    for rule in rules:
        choices |= rule.choices
    return Options({**choices, **annotated(value)})


def patched(value: Tree, rules: Sequence[Rule]) -> tuple[Tree, Patch] | None:
    """JSON Patches are not idempotent, so the result comes with a mark to leave on it. None if it bears that mark."""
    mark = digest([rule.patch for rule in rules])
    if text(value, *ANNOTATIONS, keys.PATCHED) == mark:
        return None
    for rule in rules:
        for count, operation in enumerate(rule.patch, 1):
            value = _applied(value, operation, f"{rule.label}, operation {count}")
    return value, merge(value, ANNOTATIONS, {keys.PATCHED: mark})


def _applied(value: Tree, operation: Tree, label: str) -> Tree:
    import jsonpatch

    try:
        # The round trip parts what aliases share. The library's messages quote values, so they are dropped.
        tree, steps = json.loads(json.dumps([value, [operation]]))
        result = jsonpatch.apply_patch(tree, steps, in_place=True)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, LookupError, TypeError, ValueError):
        result = None
    step = f"{label} ({operation['op'][:20]} {str(operation['path'])[:200]})"
    if not isinstance(result, dict):
        raise ValueError(f"{step} does not apply; check its op, path and value")
    # Each copy can double the object, and each addition deepen it.
    if operation["op"] == "copy" and len(json.dumps(result, ensure_ascii=False)) > limits.MAX_OBJECT_BYTES:
        raise ValueError(f"{step} makes it larger than {limits.MAX_OBJECT_BYTES >> 20} MiB; copy less")
    if problem := limits.excess(result):
        raise ValueError(f"{step}: {problem}")
    return result
