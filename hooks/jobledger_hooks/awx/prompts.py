"""What a template will accept. AWX launches a job template even if it ignores a field, so this is asked first."""

from collections.abc import Collection, Iterator

import yaml

from jobledger.core.ansible.request import Launch
from jobledger.core.manifest.tree import Tree, dig, mapping, sequence

MARKER = "jobledger_launch"
"""The variable by which a launch can be told from all others."""

_PROMPTS = {"extra_vars": "variables", "job_tags": "tags"}


def payload(launch: Launch, inventory: int | None, labels: list[int]) -> Tree:
    fields = {name: getattr(launch, name) for name in ("extra_vars", "limit", "job_tags", "skip_tags")}
    return {name: value for name, value in (fields | {"inventory": inventory, "labels": labels}).items() if value}


def _asks_for(offer: Tree, field: str) -> bool:
    """`offer` is the answer to a GET of the template's launch address."""
    return bool(offer.get(f"ask_{_PROMPTS.get(field, field)}_on_launch"))


def to_send(wanted: Tree, offer: Tree, survey: Collection[str], marker: str) -> Tree:
    """What it does not ask for is its default already, and a workflow would refuse even that."""
    variables, asked = mapping(wanted, "extra_vars"), {k: v for k, v in wanted.items() if _asks_for(offer, k)}
    if _asks_for(offer, "extra_vars"):
        return asked | {"extra_vars": variables | {MARKER: marker}}
    return asked | {"extra_vars": {name: value for name, value in variables.items() if name in survey}}


def objections(wanted: Tree, offer: Tree, survey: Collection[str]) -> Iterator[str]:
    """Why it must not be launched. They name fields and variables, never values.

    No colon follows a name: after one such as `db_password`, the next word would be masked.
    """
    variables, defaults = mapping(wanted, "extra_vars"), mapping(offer, "defaults")
    for field, value in wanted.items():
        if _asks_for(offer, field):
            continue
        if field == "extra_vars":
            if lost := [name for name in _overridden(value, defaults.get(field)) if name not in survey]:
                yield f"it would ignore the extra_vars {', '.join(lost)} (turn on Prompt on launch for Variables)"
        elif not _is_default(field, value, defaults):
            yield f"it would ignore {field} (turn on Prompt on launch for that, or remove it)"
    if unanswered := [name for name in sequence(offer, "variables_needed_to_start") if name not in variables]:
        yield f"its survey needs {', '.join(map(str, unanswered))} (add that to extra_vars)"
    if offer.get("inventory_needed_to_start") and "inventory" not in wanted:
        yield "it needs an inventory (name one)"
    if passwords := sequence(offer, "passwords_needed_to_start"):
        yield f"it asks for {', '.join(map(str, passwords))} (store that in its credential)"


def _is_default(field: str, value: object, defaults: Tree) -> bool:
    if field == "labels" and isinstance(value, list):
        return set(value) <= {dig(each, "id") for each in sequence(defaults, field)}
    return bool(value == (dig(defaults, field, "id") if field == "inventory" else defaults.get(field)))


def _overridden(variables: Tree, stored: object) -> list[str]:
    """Those that differ from the template's own, which it keeps as YAML or JSON text."""
    try:
        own = mapping(yaml.safe_load(stored) if isinstance(stored, str) else stored)
    except (yaml.YAMLError, ValueError):
        own = {}
    return [name for name, value in variables.items() if name not in own or own[name] != value]
