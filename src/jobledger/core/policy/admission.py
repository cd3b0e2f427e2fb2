"""What admission does to a Job in a delegated namespace: it hands it to the operator, and changes nothing that runs."""

from collections.abc import Iterable, Iterator

from jobledger.core import keys
from jobledger.core.identity.delegated import selector_value
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.metadata import ANNOTATIONS, default_stem
from jobledger.core.manifest.patch import Operation, merge
from jobledger.core.manifest.tree import Tree, dig, mapping, sequence, text
from jobledger.core.policy.job_policy import options_of
from jobledger.core.policy.options import switch

_POD_LABELS = ("spec", "template", "metadata", "labels")
_BY_HAND = "cronjob.kubernetes.io/instantiate"


def exemption(job: Tree, policies: Iterable[Tree]) -> str:
    """Why it is left alone, or nothing. Raises a ValueError if its options are at fault."""
    annotations, spec = mapping(job, *ANNOTATIONS), mapping(job, "spec")
    is_addressed = spec.get("completionMode") == "Indexed" and text(spec, *POD, "subdomain")
    reasons = {
        "it has an owner": sequence(job, "metadata", "ownerReferences"),
        "it names its controller in managedBy": spec.get("managedBy"),
        "it is one of the operator's runs": keys.EPOCH in annotations,
        "it was made from a CronJob": _BY_HAND in annotations,
        "it is Kueue's": keys.KUEUE_QUEUE in mapping(job, "metadata", "labels"),
        "it is suspended, so something else decides when it starts": spec.get("suspend"),
        "its pods find each other by its name, which a copy would not have": is_addressed,
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), ""):
        return reason
    # Its own word is the way past a faulty rule.
    is_skipped = switch(annotations[keys.SKIP]) if keys.SKIP in annotations else options_of(job, policies).skip
    return "it is marked skip" if is_skipped else ""


def stem_of(job: Tree, policies: Iterable[Tree]) -> str:
    return options_of(job, policies).stem or default_stem(job)


def delegation(job: Tree, stem: str) -> Iterator[Operation]:
    """Its selector finds the pods of its run, for `kubectl logs job/NAME`. One of its own does that already."""
    yield from merge(job, ANNOTATIONS, {keys.ROLE: keys.DELEGATED, keys.STEM: stem})
    yield from merge(job, ("spec",), {"managedBy": keys.OPERATOR})
    if not dig(job, "spec", "manualSelector"):
        yield from _selecting(job, selector_value(job, stem))


def restoration(job: Tree, old: Tree) -> Iterator[Operation]:
    """What a replacement of a delegated Job, as by `helm --force`, would take away."""
    before = mapping(old, *ANNOTATIONS)
    if before.get(keys.ROLE) != keys.DELEGATED or dig(job, "spec", "managedBy"):
        return
    yield from merge(job, ANNOTATIONS, {k: before[k] for k in (keys.ROLE, keys.STEM, keys.PINNED) if k in before})
    yield from merge(job, ("spec",), {"managedBy": keys.OPERATOR})
    if value := text(old, "spec", "selector", "matchLabels", keys.SELECTOR):
        yield from _selecting(job, value)


def _selecting(job: Tree, value: str) -> Iterator[Operation]:
    yield from merge(job, ("spec",), {"manualSelector": True, "selector": {"matchLabels": {keys.SELECTOR: value}}})
    yield from merge(job, _POD_LABELS, {keys.SELECTOR: value})
