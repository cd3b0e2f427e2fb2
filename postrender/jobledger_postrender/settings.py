"""Everything that a render is told, besides the manifests."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import NamedTuple

from jobledger.core.manifest.deployers import Target
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.options import Choices, Options, annotated
from jobledger_postrender.rules import Rule


class Settings(NamedTuple):
    target: Target = "helm"
    image: str = ""
    release: str = ""
    rules: Sequence[Rule] = ()
    flags: Choices = MappingProxyType({})
    order: bool = False

    def rules_for(self, manifest: Manifest) -> list[Rule]:
        return [rule for rule in self.rules if rule.matches(manifest)]

    def options_for(self, manifest: Manifest, rules: list[Rule]) -> Options:
        """An annotation beats a rule, a later rule an earlier one, and any rule a flag."""
        choices = dict(self.flags)
        if manifest.kind == "CronJob":  # It can be changed in place, so only its own option renames it.
            choices.pop("naming", None)
        elif not manifest.holds_a_job:  # Or what waits on a Job that opts in would not follow it.
            choices.pop("skip", None)
        for rule in rules:
            choices |= rule.choices
        return Options.of(choices | dict(annotated(manifest)))
