"""What a plan says of one Job, and the words for what has changed in it."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from jobledger.core.ansible.request import Launch
from jobledger.core.deploys.delegated import as_written
from jobledger.core.deploys.forecast import Forecast
from jobledger.core.deploys.protection import Exposure
from jobledger.core.deploys.scripts import Diff
from jobledger.core.identity.inputs import entries, without_last_newline
from jobledger.core.manifest.metadata import name_of
from jobledger.core.manifest.tree import Tree, mapping
from jobledger.core.text.excerpts import one_line

UNEXPLAINED = "no field or ConfigMap differs: a rerun token, an option or a Secret has changed"
_MOST_CAUSES, _MOST_KEYS = 8, 10


class Planned(NamedTuple):
    namespace: str
    stem: str
    kind: str
    name: str
    hash: str
    forecast: Forecast
    causes: list[str]
    delegated: bool | None = False
    """None if the cluster would not say, or was not asked."""
    exposure: Exposure | None = None
    """For a hook that runs unprotected, why."""
    runs_once: bool = False
    diffs: Sequence[Diff] = ()

    @property
    def first_causes(self) -> list[str]:
        left = len(self.causes) - _MOST_CAUSES
        return self.causes[:_MOST_CAUSES] + [f"and {left} more"] * (left > 0)


def job_spec(tree: Tree) -> Tree:
    """Of a Job or a ManagedJob."""
    return mapping(tree, "spec", "jobTemplate", "spec") or as_written(tree)


def of_config_map(old: Tree | None, new: Tree, picked: Collection[str]) -> Iterator[str]:
    before, after = (
        {str(path[1]): without_last_newline(entry) for path, entry in entries(each or {}, picked)}
        for each in (old, new)
    )
    if changed := sorted(key for key in before | after if before.get(key) != after.get(key)):
        yield f"ConfigMap {name_of(new)}: {', '.join(changed[:_MOST_KEYS])}{', ...' * (len(changed) > _MOST_KEYS)}"


def of_ansible_job(old: Tree, new: Tree) -> Iterator[str]:
    """Variables are named, and their values never shown."""
    for field in (each for each in Launch.model_fields if each != "extra_vars"):
        before, after = (str(mapping(each, "spec").get(field) or "(none)") for each in (old, new))
        if before != after:
            yield f"spec.{field}: {one_line(before)} -> {one_line(after)}"
    had, has = (mapping(each, "spec", "extra_vars") for each in (old, new))
    for key in had | has:
        if key not in had or key not in has:
            yield f"spec.extra_vars.{key}: {'added' if key in has else 'removed'}"
        elif had[key] != has[key]:
            yield f"spec.extra_vars.{key}: changed"
