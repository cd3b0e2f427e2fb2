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


def asks_for(offer: Tree, field: str) -> bool:
    """`offer` is the answer to a GET of the template's launch address."""
    return bool(offer.get(f"ask_{_PROMPTS.get(field, field)}_on_launch"))


def objections(wanted: Tree, offer: Tree, survey: Collection[str]) -> Iterator[str]:
    """Why it must not be launched. They name fields and variables, never values.

    No colon follows a name: after one such as `db_password`, the next word would be masked.
    """
    variables, defaults = mapping(wanted, "extra_vars"), mapping(offer, "defaults")
    for field, value in wanted.items():
        if asks_for(offer, field):
            continue
        if field == "extra_vars":
            own = _variables(defaults.get(field))
            if lost := [name for name in value if name not in survey and (name not in own or own[name] != value[name])]:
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


def _variables(stored: object) -> Tree:
    """A template keeps its own as YAML or JSON text."""
    try:
        return mapping(yaml.safe_load(stored) if isinstance(stored, str) else stored)
    except (yaml.YAMLError, ValueError):
        return {}
